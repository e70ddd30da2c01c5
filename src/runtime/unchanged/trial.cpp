#include "runtime/unchanged/trial.h"

#include <algorithm>

#include "runtime/unchanged/escape_watch.h"
#include "runtime/unchanged/fence.h"
#include "runtime/units/inquiry.h"

namespace twofold::cuda {
namespace {

using Kind = TrialOutcome::Kind;
using reconcile::kAdopt;
using reconcile::kRefresh;

constexpr unsigned kMostAttempts = 3;

constexpr std::chrono::seconds kFirstPatience{4};

class Trial {
 public:
  Trial(const Workspace& work, const PlantedFlip& planted, const KernelCommand& launch,
        const Ranges& reach, Sides sides)
      : work_(work),
        planted_(planted),
        launch_(launch),
        reach_(reach),
        sides_(sides),
        inquiry_(work.halves.units(),
                 {[this](size_t side) { return runOn(side); },
                  [this](std::span<const uint32_t> units) { return runOn(units); },
                  [this](uint32_t junk) { fence().leaveJunk(junk); }}) {}

  TrialOutcome conduct(const std::function<void()>& runPrimary, Thoroughness thoroughness) {
    const std::vector<std::string> variables = readVariables();
    std::optional<EscapeWatch> originals;
    if (looksForEscape(thoroughness)) originals.emplace(work_, reach_);
    const CUresult status = issue(work_.api, launch_, work_.comparer.distance(), sides_[1]);
    if (status != CUDA_SUCCESS) return {.kind = Kind::Refused, .status = status};
    // It may be waiting for a command that the program has yet to give.
    if (!work_.lanes.await([&] { return work_.lanes.hasEnded(sides_[1]); }, kFirstPatience))
      return {Kind::Unfinished};
    if (originals && originals->undoEscape(kernel().code->name())) {
      kernel().whyOnce = reasonFor(ptx::Doubt::StrayAddress);
      return {Kind::RunsOnce};
    }
    const Findings first = takeResults(unitsOf(1));
    inquiry_.add(1, first.differenceHashes[1]);
    if (readVariables() != variables) {
      writeVariables(variables);
      kernel().whyOnce = reasonFor(ptx::Doubt::WritesVariable);
      return {Kind::RunsOnce};
    }
    inquiry_.runOn(0);
    for (unsigned run = 1; run < thoroughness.runsOnEachSide; ++run) inquiry_.runOnBothSides();
    if (thoroughness.triesEachUnit) inquiry_.runOnEachUnit();
    for (unsigned attempt = 1;; ++attempt) {
      if (inquiry_.allAgree() && primaryAgrees(runPrimary)) return finish(first);
      const std::optional<TrialOutcome> outcome =
          inquiry_.allAgree() && attempt == kMostAttempts ? dependsOnAddresses() : explain();
      if (outcome && outcome->kind == Kind::RunsOnce && mayLeaveScratch())
        return runBoth(runPrimary, first);
      if (outcome) return *outcome;
      if (attempt == kMostAttempts) return {Kind::BadSide};
      inquiry_.forgetRuns();
      inquiry_.runOnBothSides();
    }
  }

 private:
  UnchangedKernel& kernel() const { return *launch_.kernel; }
  const std::vector<uint32_t>& unitsOf(size_t side) const { return work_.halves.units().at(side); }

  bool looksForEscape(Thoroughness thoroughness) const {
    constexpr size_t kLittleMemory = size_t{1} << 30;
    if (kernel().isFamiliar) return false;
    return thoroughness.alwaysLooksForEscape || !kernel().hasPassedTrials() ||
           (hasWideIndex(kernel().accesses) && work_.map.copiedBytes() <= kLittleMemory);
  }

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
  Findings takeResults(std::span<const uint32_t> units) const {
    planted_.afterTrialRun(*kernel().code, units, reach_);
    return compare(kRefresh);
  }
  uint64_t runOn(size_t side) const {
    runShadow(sides_.at(side));
    awaitEnd(sides_.at(side));
    return takeResults(unitsOf(side)).differenceHashes[1];
  }
  Fence& fence() {
    return fence_ ? *fence_
                  : fence_.emplace(work_.device, work_.comparer.kernel("fence"),
                                   work_.comparer.queue());
  }
  std::optional<uint64_t> runOn(std::span<const uint32_t> units) {
    if (isUnconfined_ || launch_.needsSeveralUnits()) return std::nullopt;
    isUnconfined_ = !fence().runOn(units, [&](CUstream stream) { runShadow(stream); });
    const uint64_t hash = takeResults(units).differenceHashes[1];
    return isUnconfined_ ? std::nullopt : std::optional(hash);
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
    using Finding = Inquiry::Finding;
    const Finding found = inquiry_.explain();
    if (found.kind == Finding::Kind::BadUnits) return TrialOutcome{Kind::BadUnits, found.badUnits};
    if (found.kind == Finding::Kind::BadSide) return TrialOutcome{Kind::BadSide};
    // If these all agree, it was the primary that deviated.
    if (found.kind == Finding::Kind::Nondeterministic ||
        kernel().noteDeviation(inquiry_.allAgree() ? 0 : 1 - found.goodSide)) {
      return nondeterministic();
    }
    return std::nullopt;
  }

  bool mayLeaveScratch() const { return kernel().habit == Habit::LeavesScratch; }

  // Now the mirror holds the inputs. If the primary deviates, the originals get them back.
  bool primaryAgrees(const std::function<void()>& runPrimary) const {
    runPrimary();
    awaitEnd(sides_[0]);
    if (compare(0).differenceHashes[0] == inquiry_.resultOn(1)) return true;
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
  /// It gets the hash of what each run changed.
  Inquiry inquiry_;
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
