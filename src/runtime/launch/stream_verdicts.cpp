// The part of Stream that collects verdicts and finishes unfinished launches.
#include <algorithm>
#include <thread>

#include "manifest/control_block.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/launch/stream.h"
#include "runtime/recovery/describe_fault.h"
#include "support/text.h"

namespace twofold {
namespace {

// With doubling pauses, these wait about four seconds for a side that other work occupies.
constexpr uint32_t kMaxAttempts = 14;
constexpr uint32_t kMaxAttemptsWhenStarved = 5;
constexpr size_t kMaxResidentGroups = size_t{1} << 18;

constexpr const char* kSharedUnit =
    "the replicas agreed, but not on disjoint units; other work or CPU affinity may have confined "
    "or moved them";

constexpr const char* kEscaped =
    "it followed a pointer in memory to managed, mapped or module memory, and wrote there";

bool passes(Verdict verdict) {
  return verdict == Verdict::Agreed || verdict == Verdict::SharedUnit;
}

// The unchanged kernel heeds no halt.
bool hasRun(const LaunchPlan& plan, std::span<const uint32_t> slot) {
  return plan.arrangement == Arrangement::BackToBack ||
         (slot[layout::kToken] | slot[layout::kTickets] | slot[layout::kTickets + 1]) != 0;
}

}  // namespace

void Stream::settle() {
  settleLaunches();
  if (mode_ == Mode::Shared) verifyWhatWasRead();
}

void Stream::settleLaunches() {
  if (!failure_.empty()) throw FaultDetected(failure_);
  if (pending_.empty()) return;
  try {
    collectVerdicts();
  } catch (const DriverError& error) {
    if (const auto& injector = protector_->run().injector) injector->noteBreach(error);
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

void Stream::restart() {
  pending_.clear();
  watched_.reset();
  failure_.clear();
  if (AutoGuard* guard = protector_->guard()) guard->forgetWhatWasRead();
  settledEpoch_ = lastEpoch_;
  nextSlot_ = 0;
  starved_ = false;
  sidesVersion_.reset();
  const size_t controlWords = protector_->checker().slotOffset(slotCount());
  if (control_) queue_->zero(*control_, 0, controlWords * sizeof(uint32_t));
  if (recordCapacity_ != 0)
    queue_->zero(*records_, 0,
                 size_t{2} * recordCapacity_ * layout::kRecordWords * sizeof(uint32_t));
}

void Stream::collectVerdicts() {
  awaitDeadlines(pending_.size());
  if (!protector_->checkerIsAlive(*queue_, pending_.size())) {
    protector_->pollInjector(*queue_);
    fail(describeCheckerFailure(pending_.front().plan, "the comparator missed a planted mismatch"));
  }
  size_t enqueued = pending_.size();
  // Replaying in batches that double keeps frequent halts from costing quadratic time.
  for (size_t batch = 1;; batch *= 2) {
    for (const Judgement& first : judgeFirst(enqueued)) {
      if (!passes(first.verdict)) batch = 1;
      const Judgement last = finishFirst(first);
      if (passes(last.verdict)) {
        concludeFirst(last);
      } else {
        handleFault(last);
      }
    }
    if (pending_.empty()) return;
    enqueued = std::min(batch, pending_.size());
    for (size_t index = 0; index < enqueued; ++index) {
      enqueueWork(pending_[index]);
      enqueueChecks(pending_[index]);
    }
  }
}

// A launch's time counts from the end of the one before it, as far as the host has seen that.
void Stream::awaitDeadlines(size_t count) {
  const auto deadline = protector_->run().options.deadline;
  HostClock::time_point start;
  for (size_t index = 0; deadline && index < count; ++index) {
    const Pending& launch = pending_[index];
    start = std::max(start, launch.enqueued);
    while (!launch.hasEnded()) {
      if (HostClock::now() - start > *deadline) fail(describeHang(launch.plan, *deadline));
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    start = HostClock::now();
  }
}

// Up to the first that does not pass.
std::vector<Stream::Judgement> Stream::judgeFirst(size_t count) {
  checkWatched();
  awaitDeadlines(count);
  protector_->pollInjector(*queue_);
  const size_t words = protector_->checker().slotWords();
  const auto slots = std::make_shared<const std::vector<uint32_t>>(
      readWords(*queue_, *control_, pending_.front().site.slot, count * words));
  std::vector<Judgement> judgements;
  for (size_t index = 0; index < count; ++index) {
    const auto slot = std::span(*slots).subspan(index * words, words);
    Pending& launch = pending_[index];
    if (!judgements.empty() && !passes(judgements.back().verdict)) {
      judgements.back().laterLaunchesRan |= hasRun(launch.plan, slot);
      continue;
    }
    notePlantedFault(launch.plan, slot);
    const bool unchecked = launch.plan.arrangement == Arrangement::Single ||
                           (launch.plan.mayEscape && slot[layout::kEscaped] != 0);
    judgements.push_back(
        {unchecked ? Verdict::Agreed : judge(slot, launch.site.epoch, launch.plan.expected), slot,
         slots});
  }
  return judgements;
}

// The tickets that were drawn stay drawn, so a further launch does only what is missing.
Stream::Judgement Stream::finishFirst(Judgement judgement) {
  if (judgement.verdict != Verdict::Unfinished) return judgement;
  if (judgement.laterLaunchesRan)
    fail(
        describeCheckerFailure(pending_.front().plan, "later launches ran before it was finished"));
  const auto attempt = [&] {
    Pending& launch = pending_.front();
    queue_->zero(*control_, layout::kHalt * sizeof(uint32_t), sizeof(uint32_t));
    enqueueReplicas(*queue_, launch.plan, launch.site);
    enqueueChecks(launch);
    judgement = judgeFirst(1).front();
    return judgement.verdict != Verdict::Unfinished;
  };
  // An injected fault can make every attempt look unfinished.
  const Injector* injector = protector_->run().injector.get();
  const bool hopeless = starved_ || (injector && injector->order().fault);
  const uint32_t attempts = hopeless ? kMaxAttemptsWhenStarved : kMaxAttempts;
  for (uint32_t round = 0; round < attempts; ++round) {
    size_t& groups = pending_.front().plan.chunking.residentGroups;
    groups = std::min(groups * 4, kMaxResidentGroups);
    if (round >= 2) std::this_thread::sleep_for(std::chrono::milliseconds(1 << (round - 2)));
    starved_ = !attempt();
    if (!starved_) return judgement;
  }
  // The program needs its result even so. The records will show that it was not diverse.
  std::vector<uint32_t> anywhere = protector_->sides();
  std::ranges::replace_if(anywhere, [](uint32_t side) { return side < 2; }, layout::kSideByGroup);
  writeWords(*queue_, *control_, layout::kSideTable, anywhere);
  sidesVersion_.reset();
  if (!attempt()) fail(describeCheckerFailure(pending_.front().plan, "a replica never ran"));
  return judgement;
}

void Stream::notePlantedFault(LaunchPlan& plan, std::span<const uint32_t> slot) const {
  if (!plan.fault || slot[layout::kFaultPlanted] == 0) return;
  RunState& run = protector_->run();
  if (!run.faultPlanted.exchange(true)) run.journal->addPlantedFault();
  plan.faultIsSpent = !plan.fault->permanent;
}

void Stream::countVerdict(const Pending& launch, std::span<const uint32_t> slot) {
  const LaunchPlan& plan = launch.plan;
  plan.kernel->tally(plan.scheme)
      .countVerdict(plan.expected.disjointUnits ? slot.subspan(layout::kUnitMasks)
                                                : std::span<const uint32_t>(),
                    slot.subspan(layout::kTwinGaps, TwinGaps().size()),
                    HostClock::now() - launch.submitted);
}

void Stream::concludeFirst(const Judgement& judgement) {
  const Pending& launch = pending_.front();
  if (launch.plan.arrangement == Arrangement::Single)
    return dropFirst(whyNoScheme(launch.plan.kernel->method()));
  // No launch is behind it, and the shadow may have read what the primary wrote.
  if (launch.plan.mayEscape && judgement.slot[layout::kEscaped] != 0) return abandon(kEscaped);
  if (judgement.verdict == Verdict::SharedUnit) return dropFirst(kSharedUnit);
  if (judgement.slot[layout::kTwinsMissed] != 0) {
    protector_->run().journal->addNote(
        formatted("twin groups of kernel {} did not always run at the same time, so some stores "
                  "were compared only after they were committed",
                  launch.plan.kernel->name()));
  }
  countVerdict(launch, judgement.slot);
  settledEpoch_ = launch.epoch;
  pending_.pop_front();
}

void Stream::dropFirst(const std::string& reason) {
  ProtectedKernel& kernel = *pending_.front().plan.kernel;
  protector_->tally(kernel.name(), reason).countLaunch();
  kernel.tally(pending_.front().plan.scheme).uncountLaunch();
  settledEpoch_ = pending_.front().epoch;
  pending_.pop_front();
}

}  // namespace twofold
