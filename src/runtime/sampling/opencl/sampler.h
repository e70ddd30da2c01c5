// Takes the samples of one device in an OpenCL context through their steps, and keeps them within
// the budget. A launch's buffers are copied before and after it in its own queue. A later call
// finds that done, and only then enqueues the replay, so the host never waits and has seen whether
// a replay is safe. A still later one takes the verdict.
//
// Its calls need the StateLock, and may wait. They throw FaultDetected if the job is to stop. After
// any other error it takes no more samples, and leaves a gap in the record.
#pragma once

#include <list>

#include "runtime/launch/dispatcher.h"
#include "runtime/sampling/budget.h"
#include "runtime/sampling/opencl/judge.h"

namespace twofold::opencl {

class Sampler {
 public:
  struct Parts {
    OpenClDevice& device;
    const WatchSettings& settings;
    const Recorder& recorder;
    KernelStore& kernels;
    Checker& checker;
    Units& units;
    Alarm alarm;
  };

  /// A launch that the program is about to enqueue.
  struct Launch {
    std::shared_ptr<ProgramKernel> kernel;
    LaunchRequest& request;
    std::shared_ptr<Stream> stream;
    cl_command_queue queue;
    std::span<const cl_event> waitList;
    /// Whether the queue may be waiting for the program.
    std::function<bool()> mayBeHeld;
  };

  struct Pending;
  /// A sample whose inputs are being copied.
  struct Begun {
    std::weak_ptr<Pending> sample;
    /// The launch must wait for it.
    EventHandle inputsCopied;
  };

  /// `owner` keeps the parts alive.
  Sampler(std::shared_ptr<const void> owner, const Parts& parts);
  ~Sampler();

  /// For every launch. If it becomes a sample, `end` must follow. Throws Unprotectable.
  std::optional<Begun> begin(const Launch& launch);
  /// `launched` is null if the driver has refused the launch. Gives the event that the program must
  /// get in its place, so that no later command changes the results before they are copied.
  EventHandle end(const Begun& begun, const EventHandle& launched);

  /// Moves on the samples whose commands have ended.
  void advance();
  /// Takes all verdicts, unless the program's work keeps them waiting, and drops what is left.
  void finishSamples();
  /// Does the same, and takes no memory for a while.
  void giveScratchBack();
  /// Before a queue goes, and with it the knowledge of what it has written.
  void noteOtherWriters();

 private:
  class Busy;

  template <class Action>
  void attempt(const Action& action);
  std::shared_ptr<WatchedKernel> watched(const std::shared_ptr<ProgramKernel>& kernel);
  bool isDrawn(WatchedKernel& kernel);
  std::shared_ptr<Pending> prepare(const Launch& launch,
                                   const std::shared_ptr<WatchedKernel>& kernel);
  Begun copyInputs(const Launch& launch, const std::shared_ptr<Pending>& pending);
  void charge(WatchedKernel& kernel, double seconds);
  bool startReplay(Pending& pending, std::chrono::seconds patience);
  bool takeVerdict(Pending& pending, std::chrono::seconds patience);
  void moveOn(bool waits);
  void drop(const std::shared_ptr<Pending>& pending);

  std::shared_ptr<const void> owner_;
  Parts parts_;
  const Api* api_;
  Budget budget_;
  Judge judge_;
  std::unique_ptr<Replayer> replayer_;
  std::map<std::weak_ptr<ProgramKernel>, std::shared_ptr<WatchedKernel>, std::owner_less<>>
      kernels_;
  std::list<std::shared_ptr<Pending>> pending_;
  HostClock::time_point noScratchUntil_;
  /// One thread at a time works on samples. Others go on without.
  std::optional<std::thread::id> busyThread_;
  bool hasFailed_ = false;
};

}  // namespace twofold::opencl
