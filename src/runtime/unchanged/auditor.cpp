#include "runtime/unchanged/auditor.h"

#include <algorithm>

#include <unistd.h>

namespace twofold::cuda {
namespace {

using namespace std::chrono_literals;
using reconcile::kHashContents;
using reconcile::kRefresh;
using Seconds = std::chrono::duration<double>;

constexpr const char* kAllMemory = "the device's memory";
constexpr const char* kLeaving = "data that was to leave the device";

// Without Options::checkpoint, a history may take this much of the device.
constexpr size_t kMostOnDevice = size_t{160} << 20;
// Audits, and checkpoints in the host's memory, may each take a 200th of the time.
constexpr double kTimePerCost = 200;
// What checkpoints may take before they have earned it.
constexpr Seconds kAdvance = 1500ms;

// Rough, for a large GPU.
constexpr double kDeviceBytesPerSecond = 2e12;
constexpr double kHostBytesPerSecond = 2e10;
constexpr double kPinnedBytesPerSecond = 2e9;
constexpr double kMappedBytesPerSecond = 1e11;

size_t mostOnHost() {
  static const size_t kBytes = std::min(
      size_t{2} << 30, static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) / 32);
  return kBytes;
}

}  // namespace

Reason heldReason() {
  return {ReasonCode::HeldByHost,
          "it is behind work that has been waiting for long, perhaps for the program, which must "
          "then not wait for a comparison"};
}

Auditor::Pause::Pause(Auditor& auditor)
    : turn_(auditor.turn),
      isIdle_(
          auditor.await([&] { return auditor.calls.isIdle() && auditor.work_.lanes.areIdle(); })) {
  if (!isIdle_) return;
  auditor.mirrorIsBusy_ = auditor.mayBeWaiting_ = false;
  const Ranges scratch = std::exchange(auditor.freshScratch_, {}).parts();
  auditor.work_.comparer.run(auditor.work_.map.comparableIn(scratch), kRefresh);
}

Auditor::Auditor(const Workspace& work, Ledger& ledger, Investigator& investigator, Store store,
                 std::function<void(const std::function<void()>&)> stopProgram)
    : work_(work),
      ledger_(ledger),
      investigator_(investigator),
      history_(std::move(store)),
      stopProgram_(std::move(stopProgram)) {}

// To give up would lose the history that tells a race from a fault.
bool Auditor::await(const std::function<bool()>& condition) {
  return mayHaveRaced_ && !mayBeWaiting_ ? work_.lanes.await(condition, std::chrono::days(1))
                                         : work_.lanes.await(condition);
}

void Auditor::noteUntried(const UnchangedKernel& kernel) {
  mayHaveRaced_ |= kernel.mayRace;
  mayBeWaiting_ |= kernel.traits.mayWait;
  historyHasWaiter_ |= kernel.traits.mayWait && kernel.meetsOtherStreams;
}

void Auditor::noteScratch(ByteRange range) {
  freshScratch_.add(range);
  if (history_.isWhole()) scratch_.add(range);
}

void Auditor::giveUp(const Reason& reason) {
  if (ledger_.hasCreditSinceAgreement() && !work_.map.comparable().empty())
    work_.recorder.noteGap("results of unchanged kernels were used unchecked: " + reason.text);
  ledger_.writeOff(reason);
  ledger_.noteAgreement();
  history_.end();
  mayHaveRaced_ = false;
  work_.map.markStale(work_.map.copied().parts());
  isFollowing_ = false;
}

void Auditor::catchUp() {
  investigator_.leaveOutQuarantined();
  if (work_.map.mayAddMissing()) endHistory();
  work_.map.addMissing();
  if (work_.map.comparable().empty()) ledger_.noteAgreement();
  work_.comparer.run(work_.map.stale().parts(), kRefresh);
  work_.map.noteRefreshed();
  isFollowing_ = true;
}

void Auditor::investigate(const Findings& found, const char* place, bool isIdle, bool mayDiffer) {
  const History* history = isIdle && history_.isWhole() ? &history_ : nullptr;
  const Investigator::Outcome outcome =
      investigator_.resolve(ledger_.describe(found, place), history, scratch_, mayDiffer);
  history_.end();
  mayHaveRaced_ = false;
  if (outcome == Investigator::Outcome::StillDiffers) return ledger_.noteLastingDifference();
  ledger_.noteAgreement();
  if (outcome == Investigator::Outcome::Unchecked) giveUp({});
}

bool Auditor::explainIfPossible(const Findings& found) {
  if (!history_.isWhole()) return false;
  investigate(found, kAllMemory, true);
  return true;
}

void Auditor::audit() {
  constexpr auto kProbeInterval = 10s;
  mayHaveRaced_ = false;
  lastAudit_ = HostClock::now();
  if (lastAudit_ - lastProbe_ > kProbeInterval) {
    lastProbe_ = lastAudit_;
    try {
      work_.halves.verify();
    } catch (const Unprotectable& why) {
      // What was launched since the last probe may have shared a unit.
      return giveUp(why.reason());
    }
  }
  const Findings found = work_.comparer.run(work_.map.comparable());
  if (found.differingWords == 0) return ledger_.noteAgreement();
  if (history_.isWhole()) return investigate(found, kAllMemory, true, true);
  ledger_.noteLastingDifference();
}

void Auditor::ruleOutRaces() {
  if (!mayHaveRaced_ || !history_.isWhole()) return;
  if (const Pause pause(*this); pause && mayHaveRaced_) audit();
}

// With room for what arrives.
size_t Auditor::storeBytes() const {
  const size_t memory = work_.map.copiedBytes();
  const size_t arrivals = std::clamp(memory, size_t{1} << 20, size_t{32} << 20);
  return memory + (work_.options.checkpoint || memory > mostOnHost()
                       ? std::max(arrivals, memory / 8)
                       : arrivals);
}

size_t Auditor::missingStoreBytes() const {
  return storeBytes() - std::min(storeBytes(), history_.store().capacity());
}

bool Auditor::checkpointIsCheap() const {
  return work_.options.checkpoint || storeBytes() <= kMostOnDevice;
}

double Auditor::secondsForCheckpoint() const {
  const auto bytes = static_cast<double>(work_.map.copiedBytes());
  return bytes / (storeBytes() <= kMostOnDevice || work_.options.checkpoint
                      ? kDeviceBytesPerSecond / 2
                      : kHostBytesPerSecond);
}

// For one on the device, with the comparisons at its two ends. Since it is bought only when trials
// have cost as much, the two together cost at most twice the better of them.
Seconds Auditor::priceInTrials() const {
  constexpr double kPasses = 6;
  return Seconds(kPasses * static_cast<double>(work_.map.copiedBytes()) / kDeviceBytesPerSecond +
                 static_cast<double>(missingStoreBytes()) / kMappedBytesPerSecond);
}

bool Auditor::canAffordCheckpoint() {
  return HostClock::now() >= retryAfter_ && (fitsIntoBudget() || timeInTrials_ >= priceInTrials());
}

bool Auditor::fitsIntoBudget() const {
  if (checkpointIsCheap()) return true;
  if (storeBytes() > mostOnHost()) return false;
  const Seconds cost(secondsForCheckpoint() +
                     static_cast<double>(missingStoreBytes()) / kPinnedBytesPerSecond);
  return spentUntil_ <= HostClock::now() + (kAdvance - cost) * kTimePerCost;
}

void Auditor::spend(std::chrono::duration<double> cost) {
  spentUntil_ = std::max(spentUntil_, HostClock::now()) +
                std::chrono::duration_cast<HostClock::duration>(cost * kTimePerCost);
}

void Auditor::takeCheckpoint() {
  const HostClock::time_point start = HostClock::now();
  history_.end();
  historyHasWaiter_ = false;
  scratch_ = {};
  const bool isBought = !fitsIntoBudget();
  if (isBought) timeInTrials_ -= std::min(timeInTrials_, priceInTrials());
  Store& store = history_.store();
  const auto grow = [&] {
    if (work_.options.checkpoint) return store.grow(storeBytes(), SIZE_MAX);
    const bool isOnDevice = isBought && work_.map.hasRoomFor(missingStoreBytes());
    return store.grow(storeBytes(), isOnDevice ? SIZE_MAX : kMostOnDevice, mostOnHost());
  };
  const bool canBegin = isFollowing_ && !ledger_.hasWorkSinceAgreement() && grow();
  if (canBegin) {
    history_.begin(work_.map.copied().parts(), work_.comparer.stream());
    work_.comparer.queue().finish();
  } else if (work_.options.checkpoint && !ledger_.hasWorkSinceAgreement() && isFollowing_) {
    work_.recorder.note("there is no memory for a checkpoint, so faults cannot be recovered");
  }
  // One that failed is not tried again at every launch.
  if (!canBegin) retryAfter_ = HostClock::now() + 1s;
  if (canBegin && !checkpointIsCheap() && !isBought) spend(HostClock::now() - start);
}

void Auditor::keepHistory() {
  if (history_.isWhole() && !history_.isFull() && !(historyHasWaiter_ && isIdle())) return;
  ruleOutRaces();
  if (!canAffordCheckpoint() || work_.lanes.anyIsHeld()) return history_.end();
  const Pause pause(*this);
  if (!pause) return history_.end();
  if (ledger_.hasWorkSinceAgreement()) audit();
  takeCheckpoint();
}

void Auditor::endHistory() {
  ruleOutRaces();
  if (history_.isWhole() && ledger_.hasWorkSinceAgreement() && checkpointIsCheap() &&
      !work_.lanes.anyIsHeld()) {
    if (const Pause pause(*this); pause) audit();
  }
  // A program that keeps ending its histories is not worth one after each time.
  if (history_.isWhole() && !checkpointIsCheap()) spend(kAdvance / 8);
  history_.end();
}

void Auditor::makeRoomForMirror(size_t bytes) {
  Store& store = history_.store();
  if (work_.options.checkpoint || store.bytesOnDevice() == 0 || work_.map.hasRoomFor(bytes)) return;
  endHistory();
  if (const Pause pause(*this); pause && !history_.isWhole()) store.release();
}

bool Auditor::isIdle() { return turn.isFree() && calls.isIdle() && work_.lanes.areIdle(); }

void Auditor::auditIfDue() {
  if (!ledger_.hasWorkSinceAgreement()) return;
  constexpr double kLeastSeconds = 100e-6;
  const bool renews = history_.isWhole() && fitsIntoBudget();
  const double cost = kLeastSeconds + (renews ? secondsForCheckpoint() : 0) +
                      2 * static_cast<double>(work_.map.copiedBytes()) / kDeviceBytesPerSecond;
  if (secondsSince(lastAudit_) < cost * kTimePerCost || !isIdle()) return;
  const Pause pause(*this);
  if (!pause) return;
  audit();
  if (renews) takeCheckpoint();
}

void Auditor::auditLastLaunches() {
  // A pause would hold up the thread that is to release a held stream.
  if (!ledger_.hasUncredited() || work_.lanes.anyIsHeld()) return;
  if (const Pause pause(*this); pause) audit();
}

// The host cannot wait, so the stream does. Nothing can be investigated from the driver's thread.
void Auditor::gate(CUstream stream, std::shared_ptr<const Comparer::Pending> comparison) {
  auto check =
      std::make_unique<std::function<void()>>([comparison = std::move(comparison), ledger = ledger_,
                                               investigator = &investigator_, stop = stopProgram_] {
        const std::optional<Findings> found = comparison->findings();
        if (found && found->differingWords == 0) return;
        Fault fault = ledger.describe(found.value_or(Findings{}), kLeaving);
        fault.kind = found ? FaultKind::Mismatch : FaultKind::Checker;
        fault.resolution = "its stream was waiting for the program, so it could not be replayed";
        stop([&] { investigator->conclude(fault); });
      });
  const auto call = [](void* data) {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(data)))();
  };
  work_.api.check(work_.api.cuLaunchHostFunc(stream, call, check.get()), "cuLaunchHostFunc");
  std::ignore = check.release();
}

void Auditor::checkDeparture(Lane& lane, const Box& box) {
  if (!ledger_.hasWorkSinceAgreement()) return;
  const std::shared_ptr<const Comparer::Pending> comparison =
      work_.comparer.enqueue({&box, 1}, history_.isWhole() ? kHashContents : 0, lane.handle);
  if (!await([&] { return comparison->hasEnded(); })) {
    lane.hasUnwatchedWork = true;
    history_.end();
    return gate(lane.handle, comparison);
  }
  const std::optional<Findings> found = comparison->findings();
  if (found && found->differingWords == 0) {
    ledger_.credit();
    history_.add(History::Departure{box, found->contents[0]});
    return auditIfDue();
  }
  // Another stream may just have been writing there, on one side first.
  try {
    const Pause pause(*this);
    const Findings again = pause ? work_.comparer.run({&box, 1}) : found.value_or(Findings{});
    if (!pause || again.differingWords != 0)
      return investigate(again, kLeaving, bool(pause), bool(pause));
    ruleOutRaces();
    history_.end();
  } catch (const DriverError&) {
    investigate(found.value_or(Findings{}), kLeaving, false);
  }
}

bool Auditor::checkBeforeUse(std::span<const ByteRange> ranges) {
  const Turn::Held own(turn);
  if ((isFollowing_ || mirrorIsBusy_) && !Pause(*this)) {
    giveUp(heldReason());
    return false;
  }
  const Ranges compared = work_.map.comparableIn(ranges);
  const Findings found = work_.comparer.run(compared);
  if (found.differingWords != 0) investigate(found, "memory that was to be used only once", true);
  if (!compared.empty()) ledger_.credit();
  endHistory();
  isFollowing_ = false;
  return found.holdsAddresses;
}

}  // namespace twofold::cuda
