#include "runtime/unchanged/replay.h"

#include <algorithm>

namespace twofold::cuda {

using reconcile::kHashContents;
using reconcile::kRefresh;

Replay::Replay(const Workspace& work, const PlantedFlip& planted, const History& history,
               const RangeSet& scratch)
    : work_(work), planted_(planted), history_(history), memory_(work.map.copied()) {
  for (const MemoryEntry& entry : history.freed()) memory_.add(entry.addresses());
  for (const ByteRange& range : scratch.parts()) {
    for (const ByteRange& part : memory_.within(range)) scratch_.push_back(part);
  }
  for (const History::Step& step : history.steps()) {
    if (const auto* launch = std::get_if<History::Launch>(&step)) steps_.emplace_back(*launch);
    if (const auto* arrival = std::get_if<History::Arrival>(&step)) steps_.emplace_back(arrival);
    if (const auto* commands = std::get_if<History::Commands>(&step)) {
      for (const Command& command : **commands) steps_.emplace_back(&command);
    }
    if (const auto* departure = std::get_if<History::Departure>(&step)) {
      steps_.emplace_back(departure);
      afterLastDeparture_ = steps_.size();
    }
  }
  RangeSet results = work.map.copied();
  for (const ByteRange& range : scratch_) results.remove(range);
  for (const ByteRange& part : results.parts()) {
    const Findings found = work.comparer.run({&part, 1});
    if (found.differingWords != 0) differing_.push_back(part);
    if (found.holdsAddresses) tables_.add(part);
  }
}

bool Replay::explainsDifferences() const {
  if (found_.empty()) return false;
  const auto mayReachAnything = [](const std::shared_ptr<UnchangedKernel>& kernel) {
    return !kernel->whyOnce || kernel->whyOnce->code != ReasonCode::Nondeterministic;
  };
  if (std::ranges::any_of(found_, mayReachAnything)) return true;
  RangeSet varying;
  const auto varies = [&](ByteRange range) { return !varying.within(range).empty(); };
  RangeSet tables = tables_;
  const auto isTable = [&](ByteRange range) { return !tables.within(range).empty(); };
  const auto follow = [&](const Command& command) {
    if (const auto* launch = std::get_if<KernelCommand>(&command)) {
      Ranges reach = MirrorMap::reachOf(launch->parameters, memory_);
      if (std::ranges::any_of(reach, isTable)) reach = memory_.parts();
      if (!found_.contains(launch->kernel) && std::ranges::none_of(reach, varies)) return;
      for (const ByteRange& range : reach) varying.add(range);
    }
    const auto* copy = std::get_if<CopyCommand>(&command);
    if (copy && isTable(copy->from.span())) tables.add(copy->to.span());
    if (copy && varies(copy->from.span())) varying.add(copy->to.span());
  };
  for (const Step& step : steps_) {
    if (const auto* launch = std::get_if<History::Launch>(&step))
      follow(history_.commandOf(*launch));
    if (const auto* command = std::get_if<const Command*>(&step)) follow(**command);
  }
  return std::ranges::all_of(differing_, varies);
}

void Replay::refresh(std::span<const ByteRange> ranges) {
  if (!work_.comparer.run(ranges, kRefresh).holdsAddresses) return;
  for (const ByteRange& range : ranges) {
    if (!tables_.contains(range) && work_.comparer.run({&range, 1}).holdsAddresses)
      tables_.add(range);
  }
}

void Replay::drain() {
  const Sides sides = work_.halves.sides();
  const Lanes& lanes = work_.lanes;
  if (!work_.lanes.await([&] { return lanes.hasEnded(sides[0]) && lanes.hasEnded(sides[1]); }))
    throw DriverError("a replayed launch does not end");
  work_.comparer.run(scratch_, kRefresh);
}

bool Replay::replicasAgree() {
  drain();
  return work_.comparer.run(memory_.parts()).differingWords == 0;
}

bool Replay::runOnce(const KernelCommand& launch) {
  if (!replicasAgree()) return false;
  work_.api.check(issue(work_.api, launch, 0, work_.comparer.stream()), "replaying a launch");
  refresh(memory_.parts());
  return true;
}

bool Replay::repeat(const Command& command, const Thoroughness* thoroughness,
                    ReplayOutcome& outcome) {
  const Sides sides = work_.halves.sides();
  const auto issueOn = [&](size_t side) {
    work_.api.check(issue(work_.api, command, side * work_.comparer.distance(), sides.at(side)),
                    "replaying a command");
  };
  const auto* launch = std::get_if<KernelCommand>(&command);
  if (launch && launch->kernel->whyOnce) {
    found_.insert(launch->kernel);
    return runOnce(*launch);
  }
  if (!launch || !thoroughness) {
    issueOn(0);
    issueOn(1);
    return true;
  }
  drain();
  const auto [reach, before] = compareReach(work_, launch->parameters, memory_);
  if (before.differingWords != 0) return false;
  const TrialOutcome trial =
      tryOut(work_, planted_, *launch, reach, sides, [&] { issueOn(0); }, *thoroughness);
  if (launch->kernel->whyOnce) found_.insert(launch->kernel);
  if (trial.isFault()) outcome = {.fault = trial, .faultyKernel = launch->kernel};
  return trial.kind == TrialOutcome::Kind::RunsOnce ? runOnce(*launch)
                                                    : trial.kind == TrialOutcome::Kind::Ran;
}

bool Replay::repeat(const History::Arrival& arrival) {
  drain();
  history_.repeat(arrival, work_.comparer.stream());
  refresh({&arrival.range, 1});
  return true;
}

bool Replay::repeat(const History::Departure& departure) {
  drain();
  const Findings found = work_.comparer.run({&departure.box, 1}, kHashContents);
  return found.differingWords == 0 && found.contents[0] == departure.hash;
}

size_t Replay::run(const Pass& pass, ReplayOutcome& outcome) {
  drain();
  history_.rewind(work_.api, memory_, work_.comparer.stream());
  refresh(memory_.parts());
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (index == pass.from && !replicasAgree()) return index - 1;
    const Step& step = steps_[index];
    bool goesOn = !pass.deadline || HostClock::now() < *pass.deadline;
    const Thoroughness* thoroughness = index < pass.from ? nullptr : &pass.thoroughness;
    if (const auto* launch = std::get_if<History::Launch>(&step); launch && goesOn)
      goesOn = repeat(history_.commandOf(*launch), thoroughness, outcome);
    if (const auto* command = std::get_if<const Command*>(&step); command && goesOn)
      goesOn = repeat(**command, thoroughness, outcome);
    if (const auto* arrival = std::get_if<const History::Arrival*>(&step); arrival && goesOn)
      goesOn = repeat(**arrival);
    if (const auto* departure = std::get_if<const History::Departure*>(&step); departure && goesOn)
      goesOn = repeat(**departure);
    if (!goesOn) return index;
  }
  outcome.isWhole = replicasAgree();
  return steps_.size();
}

ReplayOutcome Replay::complete() {
  constexpr size_t kFirstWidth = 256;
  constexpr size_t kWidening = 8;
  for (size_t width = kFirstWidth;; width *= kWidening) {
    const size_t from = steps_.size() - std::min(width, steps_.size());
    ReplayOutcome outcome;
    if (run({from}, outcome) >= from || from == 0) return outcome;
  }
}

ReplayOutcome Replay::searchFurther() {
  constexpr std::chrono::seconds kTimeForEach{5};
  constexpr Thoroughness kManyRuns{.runsOnEachSide = 8};
  constexpr Thoroughness kEachUnit{.triesEachUnit = true};
  // What has left before was right, so the cause is more likely behind that.
  for (const size_t from : std::set<size_t, std::greater<>>{afterLastDeparture_, 0}) {
    for (const Thoroughness& thoroughness : {kManyRuns, kEachUnit}) {
      ReplayOutcome outcome;
      run({from, thoroughness, HostClock::now() + kTimeForEach}, outcome);
      if (outcome.fault || explainsDifferences()) return outcome;
    }
  }
  return {};
}

}  // namespace twofold::cuda
