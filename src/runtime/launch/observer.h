// Sees the launches and transfers of all streams of a device. Guards and fault injection attach
// here, so the protocol knows neither. Any call may wait, unless it says otherwise.
#pragma once

#include "runtime/launch/launch_plan.h"

namespace twofold {

class Stream;

/// What a command other than a protected launch does to a region.
struct Touch {
  Region region;
  Access access = Access::Write;
  Allocation::Writer writer = Allocation::Writer::Transfer;
  /// The host gets to see what the region holds before it.
  bool shows = false;
  /// Others may change the region afterwards without a call.
  bool handsOver = false;
  /// False where waiting for the queue could deadlock, or the queue cannot read the region.
  bool mayInspect = true;
};

class LaunchObserver {
 public:
  virtual ~LaunchObserver() = default;

  /// Before any launch is planned, or runs unprotected. These may throw to refuse it.
  virtual void admit(const ProgramKernel& /*kernel*/) {}
  virtual void admitUnprotected(const std::string& /*kernel*/, const Reason& /*reason*/) {}

  /// Whether no other launch of the stream may be in flight with this one. Must not wait.
  virtual bool isolates(const LaunchPlan& /*plan*/) const { return false; }
  /// Before the first command of every planned launch.
  virtual void beforeLaunch(Stream& /*stream*/, const LaunchPlan& /*plan*/) {}
  /// The last look at what the launch overwrites, after every observer's beforeLaunch.
  virtual void beforeOverwriting(Stream& /*stream*/, const LaunchPlan& /*plan*/) {}
  /// Only for a launch that some observer isolates.
  virtual void afterVerdict(Stream& /*stream*/, const LaunchPlan& /*plan*/) {}
  /// The program is about to learn that the stream's work is done.
  virtual void afterSettling(Stream& /*stream*/) {}

  virtual void beforeTouch(Stream& /*stream*/, const Touch& /*touch*/) {}
  /// Once the launches that used the region have their verdicts.
  virtual void beforeWrite(Stream& /*stream*/, const Touch& /*touch*/) {}
  /// Once the write is enqueued.
  virtual void afterWrite(Stream& /*stream*/, const Touch& /*touch*/) {}

  virtual bool wantsResults() const { return false; }
  /// Data that has reached the program.
  virtual void onResult(std::span<const std::byte> /*bytes*/) {}
  /// The stream forgets its launches.
  virtual void onRestart() {}
};

}  // namespace twofold
