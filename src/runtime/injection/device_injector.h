// The Injector's hand on one device: it fills the parameters that injected kernels take, arms the
// command that the fault is planned in, and reads what happened.
#pragma once

#include "runtime/check/checker.h"
#include "runtime/injection/injector.h"

namespace twofold {

class Protector;
struct LaunchPlan;

struct Command {
  LaunchName launch;
  Role role = Role::Replicas;
  uint32_t argument = 0;
  /// As it is launched, with its group size.
  Grid grid;
  /// In each replica, if it is self-placed.
  uint32_t chunks = 0;
};

class DeviceInjector {
 public:
  DeviceInjector(Protector& protector, Injector& injector);

  /// Whether no other launch may be in flight with this one.
  bool isolates(const LaunchName& launch) const;
  /// Only for such a launch: before its first command, and after its verdict. These block.
  void beforeLaunch(Queue& queue, const LaunchPlan& plan);
  void afterLaunch(Queue& queue, const LaunchPlan& plan);

  /// Around each command. In between, `extend` completes the arguments of each of its kernels;
  /// `inReach` is memory that the kernel may get to without an argument.
  void begin(Queue& queue, const Command& command);
  void extend(const KernelManifest& manifest, DeviceArguments& arguments, uint32_t replica = 0,
              std::span<const DeviceArgument> inReach = {});
  void end(Queue& queue);

  /// Waits for the queue. Throws FaultContained.
  void poll(Queue& queue);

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

  Protector* protector_;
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
  std::vector<uint32_t> units_;
};

}  // namespace twofold
