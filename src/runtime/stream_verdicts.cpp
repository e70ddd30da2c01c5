// The part of Stream that collects verdicts and finishes unfinished launches.
#include <algorithm>
#include <chrono>
#include <thread>

#include "manifest/control_block.h"
#include "runtime/describe_fault.h"
#include "runtime/enqueue_replicas.h"
#include "runtime/stream.h"
#include "support/text.h"

namespace twofold {
namespace {

// With doubling pauses, these wait about four seconds for a side that other work occupies.
constexpr uint32_t kMaxAttempts = 14;
constexpr uint32_t kMaxAttemptsWhenStarved = 4;
constexpr size_t kMaxResidentGroups = size_t{1} << 18;

constexpr const char* kSharedUnit =
    "the replicas agreed, but not on disjoint units; other work or CPU affinity may have confined "
    "or moved them";

constexpr const char* kEscaped =
    "it followed a pointer in memory to managed, mapped or module memory, and wrote there";

}  // namespace

void Stream::settle() {
  if (!failure_.empty()) throw FaultDetected(failure_);
  if (pending_.empty()) return;
  try {
    collectVerdicts();
  } catch (const DriverError& error) {
    // The program gets the driver's error from its own next call.
    abandon(formatted("the driver failed before the verdict ({})", error.what()));
  }
}

void Stream::abandon(const std::string& reason) {
  while (!pending_.empty()) {
    distrustMirrors(pending_.front().plan);
    dropFirst(reason);
  }
  watched_.reset();
  control_.reset();
  nextSlot_ = 0;
  recordCapacity_ = 0;
}

void Stream::collectVerdicts() {
  if (!protector_->checkerIsAlive(*queue_, pending_.size())) {
    fail(describeCheckerFailure(pending_.front().plan, "the comparator missed a planted mismatch"));
  }
  size_t enqueued = pending_.size();
  // Replaying in batches that double keeps frequent halts from costing quadratic time.
  for (size_t batch = 1;; batch *= 2) {
    if (judgeFirst(enqueued) < enqueued) {
      resumeFirst();
      batch = 1;
    }
    if (pending_.empty()) return;
    enqueued = std::min(batch, pending_.size());
    for (size_t index = 0; index < enqueued; ++index) {
      enqueueWork(pending_[index]);
      enqueueChecks(pending_[index]);
    }
  }
}

// Returns how many it concluded; it stops at an unfinished launch.
size_t Stream::judgeFirst(size_t count) {
  checkWatched();
  const size_t words = protector_->checker().slotWords();
  const std::vector<uint32_t> slots =
      readWords(*queue_, *control_, pending_.front().site.slot, count * words);
  for (size_t index = 0; index < count; ++index) {
    const auto slot = std::span(slots).subspan(index * words, words);
    const Pending& launch = pending_.front();
    const Verdict verdict = judge(slot, launch.site.epoch, launch.plan.expected);
    if (verdict == Verdict::Unfinished) return index;
    conclude(verdict, slot);
  }
  return count;
}

// The tickets that were drawn stay drawn, so a further launch does only what is missing.
void Stream::resumeFirst() {
  const auto attempt = [&] {
    const Pending& launch = pending_.front();
    queue_->zero(*control_, layout::kHalt * sizeof(uint32_t), sizeof(uint32_t));
    enqueueReplicas(*queue_, launch.plan, launch.site);
    enqueueChecks(launch);
    return judgeFirst(1) == 1;
  };
  const uint32_t attempts = starved_ ? kMaxAttemptsWhenStarved : kMaxAttempts;
  for (uint32_t round = 0; round < attempts; ++round) {
    size_t& groups = pending_.front().plan.chunking.residentGroups;
    groups = std::min(groups * 4, kMaxResidentGroups);
    if (round >= 2) std::this_thread::sleep_for(std::chrono::milliseconds(1 << (round - 2)));
    starved_ = !attempt();
    if (!starved_) return;
  }
  // The program needs its result even so. The records will show that it was not diverse.
  const std::vector<uint32_t> anywhere(layout::kMaxUnits, layout::kSideByGroup);
  writeWords(*queue_, *control_, layout::kSideTable, anywhere);
  if (!attempt()) fail(describeCheckerFailure(pending_.front().plan, "a replica never ran"));
  if (control_) writeWords(*queue_, *control_, layout::kSideTable, protector_->sides());
}

void Stream::conclude(Verdict verdict, std::span<const uint32_t> slot) {
  const Pending& launch = pending_.front();
  const LaunchPlan& plan = launch.plan;
  RunState& run = protector_->run();
  if (plan.fault && slot[layout::kFaultPlanted] != 0) {
    run.faultPlanted = true;
    run.journal->addPlantedFault();
  }
  if (plan.arrangement == Arrangement::Single) return dropFirst(kNoScheme);
  // No launch is behind it, and the shadow may have read what the primary wrote.
  if (plan.mayEscape && slot[layout::kEscaped] != 0) return abandon(kEscaped);
  if (verdict == Verdict::SharedUnit) return dropFirst(kSharedUnit);
  plan.kernel->tally().countVerdict(plan.expected.disjointUnits ? slot.subspan(layout::kUnitMasks)
                                                                : std::span<const uint32_t>());
  if (verdict != Verdict::Agreed) {
    fail(describeFault(*protector_, *queue_, plan, launch.site, slot, verdict));
  }
  settledEpoch_ = launch.epoch;
  pending_.pop_front();
}

void Stream::dropFirst(const std::string& reason) {
  ProtectedKernel& kernel = *pending_.front().plan.kernel;
  protector_->tally(kernel.name(), reason).countLaunch();
  kernel.tally().uncountLaunch();
  settledEpoch_ = pending_.front().epoch;
  pending_.pop_front();
}

void Stream::fail(const FaultRecord& fault) {
  failure_ = fault.description;
  protector_->run().journal->addFault(fault);
  throw FaultDetected(failure_);
}

}  // namespace twofold
