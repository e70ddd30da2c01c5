// The Injector's hand on one device: it fills the parameters that injected kernels take, arms the
// command that the fault is planned in, and reads what happened.
#pragma once

#include "runtime/injection/injector.h"
#include "runtime/launch/observer.h"

namespace twofold {

class DeviceInjector : public LaunchObserver, public CommandObserver {
 public:
  DeviceInjector(Device& device, KernelStore& store, Injector& injector)
      : device_(&device), store_(&store), injector_(&injector) {}

  void admit(const ProgramKernel& kernel) override;
  void admitUnprotected(const std::string& kernel, const Reason& reason) override;
  bool isolates(const LaunchPlan& plan) const override;
  void beforeLaunch(Stream& stream, const LaunchPlan& plan) override;
  void afterVerdict(Stream& stream, const LaunchPlan& plan) override;
  bool wantsResults() const override { return true; }
  void onResult(std::span<const std::byte> bytes) override { injector_->observe(bytes); }

  void begin(Queue& queue, const Command& command) override;
  void extend(const KernelManifest& manifest, DeviceArguments& arguments, uint32_t replica,
              std::span<const DeviceArgument> inReach) override;
  void end(Queue& queue) override;
  /// Throws FaultContained.
  void beforeResults(Queue& queue) override;
  void onDriverFailure(const DriverError& error) override { injector_->noteBreach(error); }
  void onCheckerRefused(const std::string& why) override;
  bool mayStallReplicas() const override { return injector_->order().fault.has_value(); }

 private:
  void loadOrder();
  void writeBlock(Queue& queue);
  bool isTarget(const LaunchName& launch) const;
  bool isArmed(const Command& command) const;
  /// All strand numbers of the command are below this.
  uint32_t strands() const;
  bool surveysCommand() const;
  std::shared_ptr<Memory> targetOf(const LaunchPlan& plan) const;
  void flipFromHost(Queue& queue, Moment moment);

  // In survey.cpp.
  void prepareTable(Queue& queue);
  void surveyCommand(Queue& queue);
  void surveyLaunch(const LaunchPlan& plan);
  void drawPermanent(Dice& dice, PlannedFault& fault);
  void drawCommonCause(Dice& dice, PlannedFault& fault) const;

  Device* device_;
  KernelStore* store_;
  Injector* injector_;
  std::optional<uint64_t> loadedRun_;
  std::unique_ptr<Queue> ownQueue_;
  InjectionBlock block_;
  std::shared_ptr<Memory> blockMemory_;
  std::shared_ptr<Memory> table_;
  size_t tableWords_ = 0;
  std::shared_ptr<Memory> target_;
  Command command_;
  bool armed_ = false;
  bool fired_ = false;
  /// Of the command that was armed last.
  std::vector<SiteKind> sites_;
  std::vector<std::string> siteLines_;
  std::vector<uint32_t> units_;
};

}  // namespace twofold
