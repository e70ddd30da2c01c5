// Decides every launch on one device, for both interceptors, the library and offload: it is
// protected, or runs once and is listed with a reason. Under `twofold watch` it runs once, and may
// become a sample. Its calls need the StateLock, if there is one, and may wait.
#pragma once

#include "runtime/launch/scheme_choice.h"

namespace twofold {

/// One launch as its caller knows it. The dispatcher asks only for what it needs.
class LaunchRequest : public CommandBracket {
 public:
  /// The vendor's handle of the queue that the program named, if it named one.
  virtual const void* programsQueue() const { return nullptr; }
  /// Why the way in which it is launched rules protection out.
  virtual std::optional<Reason> obstacle() { return std::nullopt; }

  // For a rewritten kernel. These throw Unprotectable.
  virtual Grid grid();
  virtual std::vector<LaunchArgument> arguments(const KernelManifest& manifest);

  /// For an unchanged kernel that its caller can run on partitions. Null otherwise.
  virtual std::shared_ptr<const UnchangedWork> unchangedWork() { return nullptr; }
  virtual std::vector<PlannedArgument> operands() { return {}; }

  // The unchanged route of a program's own launches. These may wait.
  /// Whether it should take that route even if its kernel can be rewritten.
  virtual bool prefersUnchangedRoute() { return false; }
  /// Enqueues it on both sides, and says where it was counted. Nothing if the route is closed to
  /// it. Throws Unprotectable.
  virtual std::optional<Journal::Tally> takeUnchangedRoute() { return std::nullopt; }

  // Under `twofold watch`, before and after runOnce. These may wait.
  /// Says whether it has become a sample. Throws Unprotectable if it was drawn, and cannot be one.
  virtual bool beginSample() { return false; }
  virtual void endSample(bool /*hasRun*/) {}

  /// Whether the code that runs once has itself come from the bundle, if there is one.
  virtual bool isFromBundle() const { return false; }
  /// What it may write if it runs once.
  virtual std::vector<Touch> reach() = 0;
  /// Enqueues it as the program asked. Returns false if the driver refuses.
  virtual bool runOnce() = 0;
};

struct Dispatched {
  enum class Handling : uint8_t {
    Protected,
    Unprotected,
    /// It ran once under `twofold watch`, whether it became a sample or not.
    Watched,
    /// It was to run once, and the driver refused. It is not counted.
    Refused,
    /// It ran once, as a part of a call that the library checks. It is not counted.
    Covered,
  };

  Handling handling = Handling::Protected;
  /// Unless it is protected or covered.
  std::optional<Reason> reason;
  /// Where it was counted.
  std::optional<Journal::Tally> tally;
  Route route = Route::Rewritten;
  /// The reason holds for every launch of the kernel.
  bool reasonLasts = false;
};

class Dispatcher {
 public:
  /// `bundle` may be null.
  Dispatcher(Planner& planner, const SchemeChoice& schemes, Bundle* bundle,
             const std::vector<LaunchObserver*>& observers, bool watches)
      : planner_(&planner),
        schemes_(&schemes),
        bundle_(bundle),
        observers_(&observers),
        watches_(watches) {}

  /// Throws FaultDetected, or a UsageError if a bundle or a campaign refuses the launch.
  Dispatched dispatch(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                      LaunchRequest& request) const;

  // For work of many launches that runs once as a whole, such as a graph.
  /// Why a launch of the kernel is not protected, if the obstacle or the kernel itself rules that
  /// out.
  std::optional<Reason> refusalOf(ProgramKernel& kernel,
                                  const std::optional<Reason>& obstacle) const;
  /// Call before such a launch runs. Throws UsageError if a bundle or a campaign refuses it.
  void admitUnprotected(const std::string& kernel, const Reason& reason) const;

 private:
  Journal::Tally protect(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                         LaunchRequest& request) const;
  static Dispatched watch(Stream& stream, ProgramKernel& kernel, LaunchRequest& request);
  static bool tookUnchangedRoute(LaunchRequest& request, Dispatched& result);

  Planner* planner_;
  const SchemeChoice* schemes_;
  Bundle* bundle_;
  const std::vector<LaunchObserver*>* observers_;
  bool watches_;
};

/// Whether the reason rules out only rewriting the kernel, and not running it twice as it is.
bool leavesUnchangedRouteOpen(const Reason& reason);

/// What a kernel that runs once may do to its arguments.
std::vector<Touch> writesTo(std::span<const LaunchArgument> arguments, bool mayInspect = true);

}  // namespace twofold
