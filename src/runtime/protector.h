// Puts the runtime's parts together for one device, and makes its streams and kernels, which keep
// it alive. It has no logic of its own, and no part knows it. Whoever shares it between threads
// holds a StateLock for every call into it or into what it made.
#pragma once

#include "runtime/launch/dispatcher.h"
#include "runtime/run.h"

namespace twofold {

class AutoGuard;
class DeviceInjector;

class Protector : public std::enable_shared_from_this<Protector> {
 public:
  /// `opaqueWork` is for a device that has other contexts too.
  Protector(std::shared_ptr<Device> device, std::shared_ptr<Run> run,
            std::shared_ptr<OpaqueWork> opaqueWork = std::make_shared<OpaqueWork>());
  Protector(const Protector&) = delete;
  Protector& operator=(const Protector&) = delete;
  ~Protector();

  std::shared_ptr<Stream> createStream(std::unique_ptr<Queue> queue,
                                       Stream::Mode mode = Stream::Mode::Shared);
  std::shared_ptr<RewrittenKernel> createKernel(std::shared_ptr<const ProgramSource> source,
                                                std::string symbol,
                                                RewrittenKernel::Original original);
  /// For one whose code Twofold does not have.
  std::shared_ptr<ProgramKernel> createKernel(std::string symbol, Reason whyUnchanged);

  Device& device() const { return *device_; }
  Run& run() const { return *run_; }
  const Recorder& recorder() const { return recorder_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }
  bool plansEveryLaunch() const { return planner_.plansEveryLaunch(); }
  Planner& planner() { return planner_; }
  Units& units() { return units_; }
  Mirrors& mirrors() { return mirrors_; }
  Checker& checker() { return checker_; }
  BlockSummer& summer() { return summer_; }

 private:
  std::shared_ptr<Device> device_;
  std::shared_ptr<Run> run_;
  Recorder recorder_;
  Units units_;
  Mirrors mirrors_;
  BlockSummer summer_;
  CommandObserver nobody_;
  std::unique_ptr<DeviceInjector> injector_;
  std::unique_ptr<AutoGuard> guard_;
  std::vector<LaunchObserver*> observers_;
  Checker checker_;
  Witnesses witnesses_;
  Planner planner_;
  SchemeChoice schemes_;
  Dispatcher dispatcher_;
};

}  // namespace twofold
