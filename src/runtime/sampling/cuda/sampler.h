// Takes the samples of one context through their steps, and keeps them within the budget. A
// launch's inputs and results are copied in its own stream. A later launch finds that done, and
// only then enqueues the replay, so the host never waits and has seen whether a replay is safe. A
// still later one takes the verdict.
//
// Its calls need the StateLock. They throw FaultDetected if the job is to stop. After any other
// error it takes no more samples, and leaves a gap in the record.
#pragma once

#include <list>

#include "runtime/launch/stream.h"
#include "runtime/sampling/budget.h"
#include "runtime/sampling/cuda/judge.h"

namespace twofold::cuda {

class Sampler {
 public:
  struct Parts {
    std::shared_ptr<CudaDevice> device;
    const Options& options;
    const WatchSettings& settings;
    const Recorder& recorder;
    Units& units;
    FaultToPlant& faultToPlant;
  };

  struct Request {
    Sample sample;
    std::shared_ptr<WatchedKernel> kernel;
    uint64_t number = 0;
    AddressWindows windows;
    /// All other streams are idle.
    bool isAlone = false;
    bool hasOneThread = false;
    /// It may wait for another stream, and its replay would then wait for ever.
    bool mustBeAlone = false;
  };

  explicit Sampler(const Parts& parts);

  Budget& budget() { return budget_; }
  size_t scratchBytes() const { return replayer_ ? replayer_->scratchBytes() : 0; }
  /// The most memory that a launch may have.
  size_t room() const {
    return Scratch::ringBytesOf(replayer_ ? scratchBytes() : parts_.settings.scratchBytes);
  }
  /// Whether `begin` could take one now.
  bool isReady() const { return !isBusy_ && !hasFailed_; }

  // These may wait. No graph may be being captured.
  /// Before the program's launch. If it says yes, `end` must follow. Throws Unprotectable.
  bool begin(const std::shared_ptr<Stream>& stream, Request request);
  void end(bool hasRun);
  /// Moves earlier samples on, through a stream on which the program is about to launch.
  void advance(const std::shared_ptr<Stream>& stream);
  /// Takes all verdicts, unless the program's work keeps them waiting.
  void finishSamples();
  bool hasSamplesOf(const void* module) const;

  /// For any command that the program enqueues.
  void noteWork(const Stream* stream);
  // These may wait too.
  /// With a stream, the memory goes in its order.
  void beforeFreeing(const RangeSet& memory, CUstream stream);
  /// Before that module or one of its variables changes.
  void dropSamplesOf(const void* module);
  void giveScratchBack();
  /// Does so if little memory is left, now that the program has taken so much more.
  void leaveRoom(size_t newBytes);

 private:
  enum class Stage : uint8_t { Enqueuing, Copying, Replaying, Differing, Dropped };
  // The events of a sample, in their order.
  enum Mark : uint8_t { kBegun, kInputsTaken, kLaunched, kCopied, kReplayBegun, kReplayed, kMarks };

  struct Pending : TakenSample {
    Stage stage = Stage::Enqueuing;
    std::weak_ptr<Stream> stream;
    std::array<Owned<CUevent>, kMarks> marks;
    Mark lastMark = kBegun;
    bool mustBeAlone = false;
    /// What the budget has been charged in advance for its next step.
    double advanceCharge = 0;
    double hostSeconds = 0;
    HostClock::time_point examineAfter;
  };

  class Busy;

  template <class Action>
  void attempt(const Action& action);
  void prepareReplayer();
  void mark(Pending& pending, Mark which, CUstream stream);
  bool hasEnded(const Pending& pending) const;
  bool awaitEnd(const Pending& pending, std::chrono::seconds patience) const;
  double secondsBetween(const Pending& pending, Mark from, Mark to) const;
  void charge(Pending& pending, double deviceSeconds, double nextAdvance);
  void moveOn(const std::shared_ptr<Stream>& stream);
  bool mayReplay(const Pending& pending, const std::shared_ptr<Stream>& stream) const;
  void startReplay(Pending& pending, const std::shared_ptr<Stream>& stream);
  void examineIfIdle(Pending& pending, const std::shared_ptr<Stream>& stream);

  Parts parts_;
  const Api* api_;
  Budget budget_;
  Judge judge_;
  std::unique_ptr<Replayer> replayer_;
  std::list<std::shared_ptr<Pending>> pending_;
  std::vector<Owned<CUevent>> spareEvents_;
  HostClock::time_point noScratchUntil_;
  /// What the driver last said was free, when that was, and what the program has taken since.
  size_t lastFreeBytes_ = 0;
  HostClock::time_point lastAsked_;
  size_t unaskedBytes_ = 0;
  /// One thread at a time works on samples. Others go on without.
  bool isBusy_ = false;
  bool hasFailed_ = false;
};

/// For a launch that must be alone, and was not.
Reason otherStreamsReason();

}  // namespace twofold::cuda
