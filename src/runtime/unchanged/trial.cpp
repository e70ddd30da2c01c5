#include "runtime/unchanged/trial.h"

#include <algorithm>

#include "runtime/unchanged/fence.h"

namespace twofold::cuda {
namespace {

using Kind = TrialOutcome::Kind;
using reconcile::kAdopt;
using reconcile::kRefresh;

// So many deviations on one side, and none on the other, are no chance.
constexpr size_t kConclusive = 10;
constexpr unsigned kMostAttempts = 3;

constexpr std::chrono::seconds kFirstPatience{4};

class Trial {
 public:
  Trial(const Workspace& work, const PlantedFlip& planted, const KernelCommand& launch,
        const Ranges& reach, Sides sides)
      : work_(work), planted_(planted), launch_(launch), reach_(reach), sides_(sides) {}

  TrialOutcome conduct(const std::function<void()>& runPrimary, Thoroughness thoroughness) {
    const std::vector<std::string> variables = readVariables();
    const CUresult status = issue(work_.api, launch_, work_.comparer.distance(), sides_[1]);
    if (status != CUDA_SUCCESS) return {.kind = Kind::Refused, .status = status};
    // It may be waiting for a command that the program has yet to give.
    if (!work_.lanes.await([&] { return work_.lanes.hasEnded(sides_[1]); }, kFirstPatience))
      return {Kind::Unfinished};
    const Findings first = record(1);
    if (readVariables() != variables) {
      writeVariables(variables);
      kernel().whyOnce = sharedVariableReason();
      return {Kind::RunsOnce};
    }
    sample(0);
    for (unsigned run = 1; run < thoroughness.runsOnEachSide; ++run) sampleBoth();
    if (thoroughness.triesEachUnit) tryEachUnit();
    for (unsigned attempt = 1;; ++attempt) {
      if (allAgree() && primaryAgrees(runPrimary)) return finish(first);
      const std::optional<TrialOutcome> outcome =
          allAgree() && attempt == kMostAttempts ? dependsOnAddresses() : explain();
      if (outcome && outcome->kind == Kind::RunsOnce && mayLeaveScratch())
        return runBoth(runPrimary, first);
      if (outcome) return *outcome;
      if (attempt == kMostAttempts) return {Kind::BadSide};
      ofSide_ = {};
      ofUnit_.clear();
      sampleBoth();
    }
  }

 private:
  UnchangedKernel& kernel() const { return *launch_.kernel; }
  const std::vector<uint32_t>& unitsOf(size_t side) const { return work_.halves.units().at(side); }

  void awaitEnd(CUstream stream) const {
    if (!work_.lanes.await([&] { return work_.lanes.hasEnded(stream); }))
      throw DriverError("a trial run does not end");
  }
  void runShadow(CUstream stream) const {
    work_.api.check(issue(work_.api, launch_, work_.comparer.distance(), stream), "a trial run");
  }

  Ranges variables() const {
    Ranges all = kernel().variables;
    all.insert(all.end(), launch_.variables.begin(), launch_.variables.end());
    return all;
  }
  std::vector<std::string> readVariables() const {
    std::vector<std::string> values;
    for (const ByteRange& variable : variables()) {
      CudaMemory memory(variable);
      const std::span value(values.emplace_back(variable.size, '\0'));
      work_.comparer.queue().read(memory, 0, std::as_writable_bytes(value));
    }
    return values;
  }
  void writeVariables(const std::vector<std::string>& values) const {
    for (size_t index = 0; const ByteRange& variable : variables()) {
      CudaMemory memory(variable);
      work_.comparer.queue().write(memory, 0, std::as_bytes(std::span(values.at(index++))));
    }
  }

  // Scratch is acted on like the rest, but counts for nothing.
  Findings compare(uint32_t actions) const {
    const std::optional<ByteRange> scratch = kernel().scratchOf(launch_);
    if (!scratch) return work_.comparer.run(reach_, actions, planted_.seed());
    if (actions != 0) work_.comparer.run({&*scratch, 1}, actions);
    RangeSet results;
    for (const ByteRange& range : reach_) results.add(range);
    results.remove(*scratch);
    return work_.comparer.run(results.parts(), actions, planted_.seed());
  }
  Findings record(size_t side) {
    planted_.afterTrialRun(*kernel().code, unitsOf(side), reach_);
    const Findings changes = compare(kRefresh);
    ofSide_.at(side).insert(changes.differenceHashes[1]);
    return changes;
  }
  void sample(size_t side) {
    runShadow(sides_.at(side));
    awaitEnd(sides_.at(side));
    record(side);
  }
  void sampleBoth() {
    sample(0);
    sample(1);
  }

  // Nothing if it cannot be kept to them.
  std::optional<uint64_t> sampleOn(std::span<const uint32_t> units) {
    if (isUnconfined_ || launch_.needsSeveralUnits()) return std::nullopt;
    if (!fence_) fence_.emplace(work_);
    isUnconfined_ = !fence_->runOn(units, [&](CUstream stream) { runShadow(stream); });
    planted_.afterTrialRun(*kernel().code, units, reach_);
    const uint64_t hash = compare(kRefresh).differenceHashes[1];
    return isUnconfined_ ? std::nullopt : std::optional(hash);
  }

  void tryEachUnit() {
    for (size_t side = 0; side < 2; ++side) {
      for (const uint32_t& unit : unitsOf(side)) {
        if (ofUnit_.contains(unit)) continue;
        if (const std::optional<uint64_t> hash = sampleOn({&unit, 1})) ofUnit_[unit] = *hash;
      }
    }
  }

  bool isSteady(size_t side) const {
    return *ofSide_.at(side).begin() == *ofSide_.at(side).rbegin();
  }
  // Each of its runs gave the same, on whichever of its units.
  bool isInvariant(size_t side) const {
    return isSteady(side) && std::ranges::all_of(unitsOf(side), [&](uint32_t unit) {
             return !ofUnit_.contains(unit) || ofUnit_.at(unit) == *ofSide_.at(side).begin();
           });
  }
  bool allAgree() const {
    return isInvariant(0) && isInvariant(1) && *ofSide_[0].begin() == *ofSide_[1].begin();
  }
  // How often the side gave something else than the other's first result.
  size_t deviationsOf(size_t side) const {
    return ofSide_.at(side).size() - ofSide_.at(side).count(*ofSide_.at(1 - side).begin());
  }

  // Other numbers of units make the blocks run in other orders.
  bool dependsOnPlacement(size_t side) {
    const std::span units(unitsOf(side));
    for (size_t count = 2; count < units.size(); count += count / 2) {
      const uint64_t usual = *ofSide_.at(side).begin();
      if (sampleOn(units.first(count)).value_or(usual) != usual) return true;
    }
    return false;
  }

  std::vector<uint32_t> unitsThatKeepErring(size_t side, uint64_t right) {
    constexpr int kRepeats = 4;
    std::vector<uint32_t> bad;
    for (const uint32_t& unit : unitsOf(side)) {
      if (!ofUnit_.contains(unit) || ofUnit_.at(unit) == right) continue;
      int repeat = 0;
      while (repeat < kRepeats && sampleOn({&unit, 1}).value_or(right) == right) ++repeat;
      if (repeat < kRepeats) bad.push_back(unit);
    }
    return bad;
  }

  TrialOutcome nondeterministic() const {
    kernel().noteNondeterministic();
    return {Kind::RunsOnce};
  }

  TrialOutcome dependsOnAddresses() const {
    kernel().whyOnce = {
        ReasonCode::UnsupportedMemory,
        "its results depend on the addresses of its memory, which differ in the mirror"};
    return {Kind::RunsOnce};
  }

  // Nothing if a run or two have deviated, and that is all that can be said.
  std::optional<TrialOutcome> explain() {
    constexpr size_t kMostRuns = 200;
    constexpr size_t kMostBadUnits = 4;
    const HostClock::time_point enough = HostClock::now() + std::chrono::seconds(2);
    const auto isOpen = [&](size_t side) {
      return isSteady(1 - side) && deviationsOf(side) < kConclusive;
    };
    for (size_t run = 0; run < kMostRuns && (isSteady(0) || isSteady(1)); ++run) {
      if (run > kConclusive && (HostClock::now() > enough || !(isOpen(0) || isOpen(1)))) break;
      sampleBoth();
    }
    if (isSteady(0) || isSteady(1)) tryEachUnit();
    if (!isInvariant(0) && !isInvariant(1)) return nondeterministic();
    const size_t good = isInvariant(0) ? 0 : 1;
    if (dependsOnPlacement(good)) return nondeterministic();
    const std::vector<uint32_t> bad = unitsThatKeepErring(1 - good, *ofSide_.at(good).begin());
    if (!bad.empty() && bad.size() <= std::min(kMostBadUnits, unitsOf(good).size() / 2))
      return TrialOutcome{Kind::BadUnits, bad};
    if (!bad.empty() || deviationsOf(1 - good) >= kConclusive) return TrialOutcome{Kind::BadSide};
    // If these all agree, it was the primary that deviated.
    if (kernel().noteDeviation(allAgree() ? 0 : 1 - good)) return nondeterministic();
    return std::nullopt;
  }

  bool mayLeaveScratch() const { return kernel().habit == Habit::LeavesScratch; }

  // Now the mirror holds the inputs. If the primary deviates, the originals get them back.
  bool primaryAgrees(const std::function<void()>& runPrimary) const {
    runPrimary();
    awaitEnd(sides_[0]);
    if (compare(0).differenceHashes[0] == *ofSide_[1].begin()) return true;
    compare(kAdopt);
    return false;
  }

  // The other side has confirmed the primary's results, so they prevail if the shadow now deviates.
  TrialOutcome finish(const Findings& first) const {
    runShadow(sides_[1]);
    awaitEnd(sides_[1]);
    const Findings found = compare(kRefresh);
    if (found.differingWords != 0 &&
        !(mayLeaveScratch() && kernel().takeAsScratch(launch_, found.differences)) &&
        kernel().noteDeviation(1)) {
      kernel().noteNondeterministic();
    }
    return {.changedWord = first.picked};
  }

  // For a kernel that varies on both sides. Only two results side by side show where it does.
  TrialOutcome runBoth(const std::function<void()>& runPrimary, const Findings& first) const {
    runShadow(sides_[1]);
    runPrimary();
    awaitEnd(sides_[0]);
    awaitEnd(sides_[1]);
    const Findings found = compare(kRefresh);
    if (found.differingWords == 0 || kernel().takeAsScratch(launch_, found.differences))
      kernel().whyOnce.reset();
    return {.changedWord = first.picked};
  }

  const Workspace& work_;
  const PlantedFlip& planted_;
  const KernelCommand& launch_;
  const Ranges& reach_;
  Sides sides_;
  /// The hash of what each run changed.
  std::array<std::multiset<uint64_t>, 2> ofSide_;
  std::map<uint32_t, uint64_t> ofUnit_;
  std::optional<Fence> fence_;
  bool isUnconfined_ = false;
};

}  // namespace

std::pair<Ranges, Findings> compareReach(const Workspace& work, const Parameters& parameters,
                                         const RangeSet& memory) {
  Ranges reach = MirrorMap::reachOf(parameters, memory);
  const Findings found = work.comparer.run(reach);
  if (!found.holdsAddresses) return {reach, found};
  reach = memory.parts();
  return {reach, work.comparer.run(reach)};
}

TrialOutcome tryOut(const Workspace& work, const PlantedFlip& planted, const KernelCommand& launch,
                    const Ranges& reach, Sides sides, const std::function<void()>& runPrimary,
                    Thoroughness thoroughness) {
  return Trial(work, planted, launch, reach, sides).conduct(runPrimary, thoroughness);
}

}  // namespace twofold::cuda
