#include "offload/twins.h"

#include <barrier>
#include <set>

#include <sched.h>

#include "device/clock.h"
#include "device/opencl/device_info.h"
#include "offload/write_log.h"
#include "support/arithmetic.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload::detail {
namespace {

constexpr uint32_t kAttempts = 3;

struct Chunk {
  uint64_t first = 0;
  uint64_t end = 0;
  uint32_t attempt = 1;
};

/// What a thread found when it ran a chunk.
struct Trial {
  Chunk chunk;
  std::string fingerprint;
};

/// Trials take the two trays in turn, so that one meeting in each round is enough.
struct Pair {
  std::barrier<> meeting{2};
  std::array<std::array<std::optional<Trial>, 2>, 2> trays;
};

/// What the threads of one launch share.
class TwinLaunch {
 public:
  TwinLaunch(const CpuLaunch& launch, RunState& run, uint64_t number, size_t pairs)
      : launch_(&launch), run_(&run) {
    constexpr uint64_t kItemsInChunk = 32768;
    const Index size = launch.shape.size;
    groupsInChunk_ = std::clamp<uint64_t>(launch.groups() / (2 * pairs), 1,
                                          kItemsInChunk / (uint64_t{1} * size.x * size.y * size.z));
    const std::optional<FaultSpec>& spec = run.fault;
    if (spec && (spec->permanent || spec->launch == number) &&
        (spec->kernel.empty() || kernelMatches(launch.symbol, spec->kernel))) {
      toPlant_ = &*spec;
    }
  }

  void work(Pair& pair, uint32_t side, uint32_t processor) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    // Where it really ran is checked afterwards.
    sched_setaffinity(0, sizeof only, &only);
    GroupRunner runner(*launch_);
    WriteLog log(runner.scratch(), __builtin_frame_address(0));
    std::optional<Chunk> disputed;
    for (size_t round = 0;; ++round) {
      auto& tray = pair.trays.at(round % 2);
      const std::optional<Chunk> chunk = disputed ? std::exchange(disputed, {}) : draw();
      tray.at(side) = chunk ? attempt(*chunk, side, runner, log) : std::nullopt;
      log.undo();
      pair.meeting.arrive_and_wait();
      if (!tray[0] && !tray[1]) return;
      const std::optional<Trial>& first = tray.at(1 - side);
      const auto second = first ? attempt(first->chunk, side, runner, log) : std::nullopt;
      if (second && accepts(*first, *second, disputed)) {
        log.commit();
      } else {
        log.undo();
      }
    }
  }

  // Read these once all threads have ended.
  std::array<std::set<uint32_t>, 2> processors;
  std::optional<Chunk> firstDispute;
  HostClock::time_point disputedAt;
  /// A dispute was not settled.
  std::optional<Chunk> failed;
  std::exception_ptr error;

 private:
  std::optional<Chunk> draw() {
    const uint64_t first = nextGroup_.fetch_add(groupsInChunk_);
    if (first >= launch_->groups() || stopped_) return std::nullopt;
    return Chunk{first, std::min(first + groupsInChunk_, launch_->groups())};
  }

  std::optional<Trial> attempt(const Chunk& chunk, uint32_t side, GroupRunner& runner,
                               WriteLog& log) try {
    const auto before = static_cast<uint32_t>(sched_getcpu());
    for (uint64_t group = chunk.first; group < chunk.end; ++group) {
      const WriteLog::Mark mark = log.mark();
      runner.run(group, &log);
      if (toPlant_) plant(group, side, before, log, mark);
    }
    Trial trial{chunk, log.fingerprint()};
    const std::scoped_lock lock(mutex_);
    processors.at(side).insert({before, static_cast<uint32_t>(sched_getcpu())});
    return trial;
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    error = std::current_exception();
    stopped_ = true;
    return std::nullopt;
  }

  void plant(uint64_t group, uint32_t side, uint32_t processor, WriteLog& log,
             WriteLog::Mark mark) {
    const std::scoped_lock lock(mutex_);
    if (toPlant_->group.value_or(group) == group && toPlant_->replica.value_or(side) == side &&
        toPlant_->unit.value_or(processor) == processor &&
        (toPlant_->permanent || !run_->faultPlanted) && log.plantFault(mark, toPlant_->bit) &&
        !run_->faultPlanted.exchange(true)) {
      run_->journal->addPlantedFault();
    }
  }

  bool accepts(const Trial& first, const Trial& second, std::optional<Chunk>& again) {
    if (first.fingerprint == second.fingerprint) return true;
    const Chunk& chunk = first.chunk;
    const std::scoped_lock lock(mutex_);
    if (!firstDispute) {
      firstDispute = chunk;
      disputedAt = HostClock::now();
    }
    const Policy policy = run_->options.onMismatch;
    if (policy == Policy::Continue) return true;
    if (policy == Policy::Recover && chunk.attempt < kAttempts) {
      again = {chunk.first, chunk.end, chunk.attempt + 1};
    } else {
      failed = chunk;
      stopped_ = true;
    }
    return false;
  }

  const CpuLaunch* launch_;
  RunState* run_;
  const FaultSpec* toPlant_ = nullptr;
  uint64_t groupsInChunk_;
  std::atomic<uint64_t> nextGroup_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
};

void runOnPairs(TwinLaunch& launch, std::span<const std::array<uint32_t, 2>> processors) {
  std::vector<Pair> pairs(processors.size());
  bool mayStart = false;
  std::vector<std::jthread> threads;
  threads.reserve(2 * pairs.size());
  // If the system refuses a thread, this promise breaks, and no other waits for a partner in vain.
  std::promise<void> allExist;
  const std::shared_future<void> start = allExist.get_future();
  for (size_t index = 0; index < pairs.size(); ++index) {
    for (const uint32_t side : {0U, 1U}) {
      threads.emplace_back([&launch, &pair = pairs[index], &mayStart, start, side,
                            processor = processors[index].at(side)] {
        start.wait();
        if (mayStart) launch.work(pair, side, processor);
      });
    }
  }
  mayStart = true;
  allExist.set_value();
}

FaultRecord describeDispute(const TwinLaunch& launch, Policy policy, FaultRecord fault) {
  const Chunk chunk = launch.failed.value_or(*launch.firstDispute);
  fault.kind = "mismatch";
  fault.groups = {static_cast<uint32_t>(chunk.first), static_cast<uint32_t>(chunk.end - 1)};
  fault.description = formatted("the twins of kernel {} (launch {}) disagree in groups {} to {}",
                                fault.kernel, fault.launch, chunk.first, chunk.end - 1);
  if (policy == Policy::Continue) {
    fault.resolution = "the program went on with one twin's result, which may be wrong";
  } else if (policy == Policy::Recover && launch.failed) {
    fault.diagnosis = "unexplained";
    fault.resolution =
        formatted("not recovered: they did so {} times, so a core is bad or the kernel has a race",
                  kAttempts);
  } else if (policy == Policy::Recover && !launch.error) {
    fault.recovered = true;
    fault.diagnosis = "transient";
    fault.resolution =
        "recovered: the groups were undone and run again; a rare race looks the same as a fault";
    fault.secondsToRecovery = secondsSince(launch.disputedAt);
  }
  return fault;
}

}  // namespace

void Twins::findPairs() {
  const std::vector<uint32_t> usable = usableProcessors();
  cores_ = opencl::physicalCores(usable.empty() ? 1 : usable.back() + 1);
  std::map<uint32_t, std::vector<uint32_t>> byCore;
  for (const uint32_t processor : usable) byCore[cores_[processor]].push_back(processor);
  std::array<std::vector<uint32_t>, 2> sides;
  for (const auto& [core, processors] : byCore) {
    std::vector<uint32_t>& smaller = sides.at(sides[1].size() < sides[0].size() ? 1 : 0);
    smaller.insert(smaller.end(), processors.begin(), processors.end());
  }
  for (size_t index = 0; index < std::min(sides[0].size(), sides[1].size()); ++index)
    pairs_.push_back({sides[0][index], sides[1][index]});
}

std::string Twins::whyNot(const CpuLaunch& launch) {
  const Method method = methodFor(run_->options, launch.symbol);
  if (method.scheme == Scheme::None) return whyNoScheme(method);
  if (!launch.code->loggedSweep) return launch.code->whyNoTwins;
  if (cores_.empty()) findPairs();
  return pairs_.empty() ? "the process may use only one core, so twins cannot be kept apart" : "";
}

void Twins::countUnprotected(const CpuLaunch& launch, const std::string& reason) const {
  run_->journal
      ->tally(readableName(launch.symbol), nameOf(run_->options.scheme),
              {.name = Agent::cpu().name()}, Reason{ReasonCode::NotRewritable, reason})
      .countLaunch();
}

void Twins::report(FaultRecord& fault) const {
  const DeviceInfo device{.name = fault.device, .isCpu = true};
  run_->journal->addFault(fault);
  run_->journal->resolveFault(fault);
  run_->log.faultDetected(device, fault);
  run_->log.faultResolved(device, fault);
  if (run_->options.onFault) run_->options.onFault(fault);
}

void Twins::run(const CpuLaunch& launch) {
  const HostClock::time_point start = HostClock::now();
  FaultRecord fault{.kernel = readableName(launch.symbol), .device = Agent::cpu().name()};
  fault.launch = run_->journal->numberLaunch(fault.kernel);
  const size_t pairs = std::min(pairs_.size(), divideRoundingUp<size_t>(launch.groups(), 2));
  TwinLaunch twins(launch, *run_, fault.launch, pairs);
  runOnPairs(twins, std::span(pairs_).first(pairs));

  const size_t words = divideRoundingUp<size_t>(cores_.size(), 32);
  std::vector<uint32_t> masks(2 * words);
  std::map<uint32_t, size_t> sideOfCore;
  bool wereApart = !twins.error;
  for (const size_t side : {0U, 1U}) {
    for (const uint32_t processor : twins.processors.at(side)) {
      wereApart = wereApart && processor < cores_.size() &&
                  sideOfCore.try_emplace(cores_[processor], side).first->second == side;
      if (wereApart) masks[side * words + processor / 32] |= 1U << processor % 32;
      fault.units.at(side).push_back(processor);
    }
  }
  if (wereApart) {
    Journal::Tally tally = run_->journal->tally(fault.kernel, nameOf(Scheme::Diverse),
                                                {.name = fault.device}, std::nullopt);
    tally.countLaunch();
    tally.countVerdict(masks, {}, HostClock::now() - start);
  } else {
    countUnprotected(launch, twins.error ? "it ended with an error"
                                         : "its twins did not stay on disjoint cores");
  }
  if (twins.firstDispute) {
    fault.secondsToVerdict = std::chrono::duration<double>(twins.disputedAt - start).count();
    fault = describeDispute(twins, run_->options.onMismatch, fault);
    report(fault);
  }
  if (twins.failed)
    throw FaultDetected(fault.description + (fault.resolution.empty() ? "" : "; ") +
                        fault.resolution);
  if (twins.error) std::rethrow_exception(twins.error);
}

}  // namespace twofold::offload::detail
