#include "runtime/recovery/rewind.h"

#include <algorithm>

#include "manifest/control_block.h"
#include "runtime/launch/checkpoint.h"
#include "runtime/launch/enqueue_replicas.h"

namespace twofold {

namespace {

constexpr const char* kGone =
    "it updates its data in place, and what that was computed from is gone; --checkpoint saves it "
    "for each launch";
constexpr const char* kNotRepeated =
    "it updates its data in place, and an earlier launch does not give that data again";
constexpr const char* kDamaged =
    "it updates its data in place, and that data differed from its mirror when it was saved";

// Each replica leaves its own result there, and two correct ones are equal.
bool isCompared(const PlannedArgument& argument) {
  return argument.written && argument.mirrored && !argument.leavesMirrorStale &&
         !argument.refreshesAtomics;
}

}  // namespace

Rewind::Rewind(Workbench& bench, Queue& queue, const LaunchPlan& plan)
    : bench_(&bench),
      queue_(&queue),
      plan_(&plan),
      failedRun_{sumsOfOutputs(false), sumsOfOutputs(true)} {}

Rewind::Sums Rewind::sumsOf(Memory& memory, ByteRange range) const {
  constexpr size_t kPieceBytes = 4096 * kChecksumBlockBytes;
  Sums sums;
  for (size_t offset = range.offset; offset < range.end(); offset += kPieceBytes) {
    const Sums piece = checksumsOf(
        bench_->read(*queue_, memory, {offset, std::min(kPieceBytes, range.end() - offset)}));
    sums.insert(sums.end(), piece.begin(), piece.end());
  }
  return sums;
}

Rewind::Sums Rewind::sumsOfOutputs(bool ofMirrors) const {
  Sums all;
  for (const PlannedArgument& argument : plan_->arguments) {
    if (!isCompared(argument)) continue;
    const Sums sums = sumsOf(memoryOf(ofMirrors ? argument.mirror : argument.regionMemory()),
                             {0, argument.region.range.size});
    all.insert(all.end(), sums.begin(), sums.end());
  }
  return all;
}

// What is only written needs no old contents. Atomics do, even where the shadow drops them, and
// so does what the shadow reads from a log.
bool Rewind::isRestored(size_t argument) const {
  const PlannedArgument& planned = plan_->arguments[argument];
  return planned.written && (planned.mirrored || plan_->shape.logs() ||
                             plan_->variant->manifest.arguments.at(argument).atomic);
}

bool Rewind::allIsCompared() const {
  for (size_t index = 0; index < plan_->arguments.size(); ++index) {
    if (isRestored(index) && !isCompared(plan_->arguments[index])) return false;
  }
  return true;
}

bool Rewind::repeatsAReplica() const {
  return std::ranges::count(failedRun_, sumsOfOutputs(false)) != 0;
}

// A place that a later launch saves still holds what it did, since that launch was halted.
std::shared_ptr<Memory> Rewind::memoryAt(RestorePoint::Place& place) const {
  const std::shared_ptr<Allocation> allocation = place.allocation.lock();
  if (!place.isSavedFor(plan_->placeInHistory)) {
    // Whatever writes a launch's own input waits for its verdict, or is halted behind it.
    const bool isAsLeft = (allocation && allocation->writes() == place.writes) ||
                          std::ranges::any_of(plan_->arguments, [&](const PlannedArgument& each) {
                            return each.region && place.is(each.region);
                          });
    return isAsLeft ? place.memory.lock() : nullptr;
  }
  std::shared_ptr<Memory> copy = place.copy.lock();
  if (!copy || !allocation) return nullptr;
  if (place.mirrorSums) {
    Sums ofMirror(blocksCovering({0, place.range.size}).count);
    queue_->read(*place.mirrorSums, 0, std::as_writable_bytes(std::span(ofMirror)));
    if (sumsOf(*copy, place.range) != ofMirror) throw Error(kDamaged);
    place.mirrorSums.reset();
  }
  if (place.range.size == allocation->size()) return copy;
  // A view need not keep its memory alive.
  const auto both = std::make_shared<std::array<std::shared_ptr<Memory>, 2>>(
      std::array{copy, copy->view(place.range.offset, place.range.size)});
  return {both, both->back().get()};
}

// Only the primary runs, on any unit that is not quarantined. Gives the totals of its fingerprints.
std::array<uint32_t, 2> Rewind::repeat(LaunchPlan plan, const LaunchSite& site) const {
  constexpr int kAttempts = 6;
  if (!plan.expected.selfPlaced && bench_->units.hasQuarantine())
    placeItself(plan, bench_->checker.device().info());
  if (!plan.expected.selfPlaced) plan.strategy.placing = Placing::Unplaced;
  plan.strategy.comparison = Comparison::None;
  plan.watchesRecords = false;
  const size_t words = size_t{plan.chunking.chunks} * layout::kRecordWords;
  zeroWords(*queue_, *site.control, site.slot, bench_->checker.slotWords());
  zeroWords(*queue_, *site.records, 0, words);
  std::vector<uint32_t> records;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    enqueueReplicas(*queue_, plan, site, bench_->checker.observer());
    bench_->checker.observer().beforeResults(*queue_);
    records = readWords(*queue_, *site.records, 0, words);
    if (records[layout::kRunCount] != 0 || !plan.expected.selfPlaced) break;
    plan.chunking.residentGroups *= 4;
  }
  std::array<uint32_t, 2> totals{};
  for (size_t record = 0; record < words; record += layout::kRecordWords) {
    totals[0] += records[record + layout::kValueSumLow];
    totals[1] += records[record + layout::kAddressSum];
  }
  return totals;
}

void Rewind::catchUp() {
  RestorePoint& point = *plan_->restorePoint;
  if (point.firstLaunch + point.launches.size() != plan_->placeInHistory) throw Error(kGone);
  for (RestorePoint::Place& place : point.places) memory_.push_back(memoryAt(place));

  std::vector<uint32_t> sides = bench_->units.sides();
  std::ranges::replace(sides, 1U, 0U);
  uint32_t chunks = 1;
  for (const RestorePoint::PastLaunch& past : point.launches)
    chunks = std::max(chunks, past.plan.chunking.chunks);
  const Checker& checker = bench_->checker;
  const LaunchSite site{checker.createControlBlock(sides, 1), checker.createRecords(chunks),
                        checker.slotOffset(0), 1};
  for (const RestorePoint::PastLaunch& past : point.launches) {
    if (past.plan.shape.logs()) throw Error(kNotRepeated);
    LaunchPlan plan = past.plan;
    for (const auto& given : past.arguments) {
      PlannedArgument& argument = plan.arguments.emplace_back();
      if (const auto* pointer = std::get_if<RestorePoint::Pointer>(&given)) {
        const std::shared_ptr<Memory>& memory = memory_.at(pointer->place);
        if (!memory) throw Error(kGone);
        argument.value = pointer->offset == 0 ? memory : memory->view(pointer->offset, 0);
        argument.region.range = point.places[pointer->place].range;
        if (pointer->offset != 0) argument.surrounding = memory;
      } else {
        argument.value = std::get<DeviceArgument>(given);
      }
      argument.twin = argument.value;
    }
    // Threads that race make other stores in each run, so there only the result can tell.
    if (repeat(std::move(plan), site) != past.totals && !(past.plan.mayRace && allIsCompared()))
      throw Error(kNotRepeated);
  }
  point.firstLaunch += std::exchange(point.launches, {}).size();
}

void Rewind::restore() {
  if (memory_.empty()) catchUp();
  for (size_t index = 0; index < plan_->arguments.size(); ++index) {
    const PlannedArgument& argument = plan_->arguments[index];
    if (!isRestored(index)) continue;
    const std::shared_ptr<Memory>& saved =
        memory_.at(plan_->restorePoint->placeOf(argument.region));
    if (!saved) throw Error(kGone);
    queue_->copy(*saved, 0, memoryOf(argument.regionMemory()), 0, argument.region.range.size);
    if (argument.mirrored) copyToMirror(*queue_, argument);
  }
}

}  // namespace twofold
