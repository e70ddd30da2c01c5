#include "runtime/check/pending_verdicts.h"

#include <algorithm>

#include "runtime/check/caught_faults.h"
#include "runtime/config/schemes.h"
#include "support/text.h"

namespace twofold {
namespace {

bool stillWorks(Queue& queue) try {
  queue.finish();
  return true;
} catch (const DriverError&) {
  return false;
}

}  // namespace

PendingVerdicts::PendingVerdicts(std::unique_ptr<Queue> queue, Slots& slots, Checker& checker,
                                 const Recorder& recorder, const Options& options)
    : slots_(&slots),
      checker_(&checker),
      recorder_(&recorder),
      deadline_(options.deadline),
      trustsChecker_(protectsNothing(options)) {
  moveTo(std::move(queue));
}

void PendingVerdicts::throwIfFailed() const {
  if (hasFailed()) throw FaultDetected(failure_);
  refuseSuspectMemory();
}

void PendingVerdicts::settle() {
  throwIfFailed();
  if (settledEpoch_ == lastEpoch_) return;
  const uint64_t wanted = lastEpoch_;
  // They go after the turn, since releasing their buffers can call the program back.
  Launches resolved;
  Turn::Held turn(turn_);
  for (bool isFirst = true; !launches_.empty() && settledEpoch_ < wanted; isFirst = false) {
    throwIfFailed();
    try {
      collect(turn, resolved);
    } catch (const DriverError& error) {
      if (!survives(error, isFirst)) break;
    } catch (const std::exception& error) {
      if (halted_ && !hasFailed()) failure_ = error.what();
      throw;
    }
  }
  throwIfFailed();
  if (launches_.empty()) settledEpoch_ = lastEpoch_;
}

bool PendingVerdicts::abandonIfDriverIsDead(const DriverError& error) {
  checker_->observer().onDriverFailure(error);
  if (faultIsOpen_ || stillWorks(queue())) return false;
  abandon({ReasonCode::DriverFailed,
           formatted("the driver failed before the verdict ({})", error.what())});
  return true;
}

bool PendingVerdicts::survives(const DriverError& error, bool isFirst) {
  throwIfFailed();
  if (launches_.empty() || abandonIfDriverIsDead(error)) return false;
  if (isFirst && !halted_) return true;
  fail(launches_.front()->describeFailure(
      formatted("the driver failed {} ({})",
                halted_ ? "while it was run again" : "to give its verdict", error.what())));
}

void PendingVerdicts::collect(Turn::Held& turn, Launches& resolved) {
  const uint64_t oldest = launches_.front()->epoch;
  const size_t count = launches_.size();
  const LaunchSite first = launches_.front()->site;
  awaitChecks(count);
  // This is the long wait, during which other threads may launch on the queue, or settle it.
  Words slots = turn.lendDuring([&] { return readSlots(first, count); });
  if (hasFailed() || launches_.empty() || launches_.front()->epoch != oldest) return;
  if (launches_.size() != count) {
    awaitChecks(launches_.size());
    slots = readSlots(first, launches_.size());
  }
  std::vector<Judgement> judgements = judgeUpToFailure(slots);
  if (!trustsChecker_ && !checker_->isAlive(queue(), launches_.size())) {
    checker_->observer().beforeResults(queue());
    fail(launches_.front()->describeFailure("the comparator missed a planted mismatch"));
  }
  // Replaying in batches that double keeps frequent halts from costing quadratic time.
  for (size_t batch = 1;; batch *= 2) {
    for (const Judgement& judgement : judgements) {
      if (!passes(judgement.verdict)) batch = 1;
      launches_.front()->resolve(judgement);
      settledEpoch_ = launches_.front()->epoch;
      resolved.push_back(std::move(launches_.front()));
      launches_.pop_front();
    }
    if (launches_.empty()) break;
    const size_t replayed = std::min(batch, launches_.size());
    for (size_t index = 0; index < replayed; ++index) launches_[index]->replay();
    awaitChecks(replayed);
    judgements = judgeUpToFailure(readSlots(launches_.front()->site, replayed));
  }
  halted_ = faultIsOpen_ = false;
}

Judgement PendingVerdicts::judgeAgain() {
  awaitChecks(1);
  return judgeUpToFailure(readSlots(launches_.front()->site, 1)).front();
}

void PendingVerdicts::awaitChecks(size_t count) {
  slots_->checkDeferred(queue());
  if (deadline_) awaitDeadlines(count);
  checker_->observer().beforeResults(queue());
}

// A launch's time counts from the end of the one before it, as far as the host has seen that.
void PendingVerdicts::awaitDeadlines(size_t count) {
  HostClock::time_point start;
  for (size_t index = 0; index < count; ++index) {
    const CheckedLaunch& launch = *launches_[index];
    start = std::max(start, launch.enqueued);
    while (!launch.hasEnded()) {
      if (HostClock::now() - start > *deadline_) fail(launch.describeHang(*deadline_));
      whileUnlocked([] { std::this_thread::sleep_for(std::chrono::microseconds(50)); });
    }
    start = HostClock::now();
  }
}

PendingVerdicts::Words PendingVerdicts::readSlots(const LaunchSite& first, size_t count) const {
  return std::make_shared<const std::vector<uint32_t>>(
      readWords(queue(), *first.control, first.slot, count * checker_->slotWords()));
}

std::vector<Judgement> PendingVerdicts::judgeUpToFailure(const Words& slots) {
  const size_t words = checker_->slotWords();
  std::vector<Judgement> judgements;
  judgements.reserve(slots->size() / words);
  for (size_t index = 0; index < slots->size() / words; ++index) {
    const auto slot = std::span(*slots).subspan(index * words, words);
    CheckedLaunch& launch = *launches_[index];
    if (!judgements.empty() && !passes(judgements.back().verdict)) {
      judgements.back().laterLaunchesRan |= launch.hasRun(slot);
      continue;
    }
    const Verdict verdict = launch.judge(slot);
    halted_ |= !passes(verdict);
    faultIsOpen_ |= !passes(verdict) && verdict != Verdict::Unfinished;
    judgements.push_back({verdict, slot, slots});
  }
  return judgements;
}

void PendingVerdicts::abandon(const Reason& reason) {
  const auto abandoned = std::exchange(launches_, {});
  for (const std::unique_ptr<CheckedLaunch>& launch : abandoned) launch->abandon(reason);
  settledEpoch_ = lastEpoch_;
  halted_ = false;
  slots_->discard();
}

void PendingVerdicts::restart() {
  launches_.clear();
  failure_.clear();
  settledEpoch_ = lastEpoch_;
  halted_ = faultIsOpen_ = false;
  slots_->clearAll(queue());
}

void PendingVerdicts::stop(const Fault& fault) {
  failure_ = fault.description + (fault.resolution.empty() ? "" : "; " + fault.resolution);
  recorder_->faultResolved(fault);
  throw FaultDetected(failure_);
}

void PendingVerdicts::fail(Fault fault) {
  if (!launches_.empty()) fault.secondsToVerdict = secondsSince(launches_.front()->submitted);
  failure_ = fault.description;
  recorder_->faultDetected(fault);
  stop(fault);
}

}  // namespace twofold
