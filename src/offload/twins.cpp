#include "offload/twins.h"

#include <barrier>
#include <set>

#include <sched.h>

#include "device/clock.h"
#include "device/opencl/device_info.h"
#include "offload/write_log.h"
#include "support/arithmetic.h"
#include "support/digest.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload::detail {
namespace {

constexpr uint32_t kAttempts = 3;

constexpr const char* kNeverAgreed =
    "they did so 3 times, so a core is bad or the kernel has a race";
constexpr const char* kInputChanged =
    "what the groups load has changed since their first run, so an input is damaged or the kernel "
    "has a race";
constexpr const char* kStrayWrite =
    "they wrote to different addresses, so other data may be damaged or the kernel has a race";

struct Chunk {
  uint64_t first = 0;
  uint64_t end = 0;
  uint32_t attempt = 1;
  /// From the second attempt on, the hash of what its very first run loaded.
  uint64_t firstLoads = 0;
};

/// What a thread found when it ran a chunk.
struct Trial {
  Chunk chunk;
  WriteLog::Fingerprint fingerprint;
};

/// Trials take the two trays in turn, so that one meeting in each round is enough.
struct Pair {
  std::barrier<> meeting{2};
  std::array<std::array<std::optional<Trial>, 2>, 2> trays;
};

/// What the threads of one launch share.
class TwinLaunch {
 public:
  TwinLaunch(const CpuLaunch& launch, Run& run, uint64_t number, size_t pairs)
      : launch_(&launch), run_(&run) {
    constexpr uint64_t kItemsInChunk = 32768;
    const Index size = launch.shape.size;
    groupsInChunk_ = std::clamp<uint64_t>(launch.groups() / (2 * pairs), 1,
                                          kItemsInChunk / (uint64_t{1} * size.x * size.y * size.z));
    const std::optional<FaultSpec>& spec = run.faultToPlant.spec;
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
  /// Empty if the policy forbade another attempt.
  std::string_view whyFailed;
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
        (toPlant_->permanent || !run_->faultToPlant.isPlanted) &&
        log.plantFault(mark, toPlant_->bit) && !run_->faultToPlant.isPlanted.exchange(true)) {
      run_->journal->addPlantedFault();
    }
  }

  bool accepts(const Trial& first, const Trial& second, std::optional<Chunk>& again) {
    const Chunk& chunk = first.chunk;
    const bool agree = first.fingerprint.writesTheSameAs(second.fingerprint);
    if (agree && chunk.attempt == 1) return true;
    const std::scoped_lock lock(mutex_);
    if (agree) {
      // One of the two ran on the thread of the very first run.
      if (chunk.firstLoads == first.fingerprint.loads ||
          chunk.firstLoads == second.fingerprint.loads)
        return true;
      return fail(chunk, kInputChanged);
    }
    if (!firstDispute) {
      firstDispute = chunk;
      disputedAt = HostClock::now();
    }
    const Policy policy = run_->options.onMismatch;
    if (policy == Policy::Continue) return true;
    if (policy == Policy::Stop) return fail(chunk, "");
    if (first.fingerprint.addresses != second.fingerprint.addresses)
      return fail(chunk, kStrayWrite);
    if (chunk.attempt == kAttempts) return fail(chunk, kNeverAgreed);
    again = {chunk.first, chunk.end, chunk.attempt + 1,
             chunk.attempt == 1 ? first.fingerprint.loads : chunk.firstLoads};
    return false;
  }

  bool fail(const Chunk& chunk, const char* why) {
    failed = chunk;
    whyFailed = why;
    stopped_ = true;
    return false;
  }

  const CpuLaunch* launch_;
  Run* run_;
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

std::string digestOfParameters(const CpuLaunch& launch) {
  const std::span<const std::byte> bytes = launch.parameters.span();
  return digest({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
}

std::string messageOf(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const std::exception& thrown) {
  return thrown.what();
}

/// Empty if the launch's result stands.
std::string whyNotRecovered(const TwinLaunch& launch, bool wereApart, bool parametersAreIntact) {
  if (launch.failed) return std::string(launch.whyFailed);
  if (launch.error) return "the launch then ended with an error: " + messageOf(launch.error);
  if (!parametersAreIntact) return "what the kernel captured has changed since its launch";
  return wereApart ? "" : "the twins did not stay on disjoint cores";
}

Fault describeDispute(const TwinLaunch& launch, Policy policy, const std::string& whyNot,
                      Fault fault) {
  const Chunk chunk = launch.failed.value_or(*launch.firstDispute);
  fault.groups = {static_cast<uint32_t>(chunk.first), static_cast<uint32_t>(chunk.end - 1)};
  fault.description = formatted("the twins of kernel {} (launch {}) disagree in groups {} to {}",
                                fault.kernel, fault.launch, chunk.first, chunk.end - 1);
  if (policy == Policy::Continue) {
    fault.resolution = "the program went on with one twin's result, which may be wrong";
  } else if (policy == Policy::Recover && !whyNot.empty()) {
    fault.diagnosis = Diagnosis::Unexplained;
    fault.resolution = "not recovered: " + whyNot;
  } else if (policy == Policy::Recover) {
    fault.diagnosis = Diagnosis::Transient;
    fault.resolution =
        "recovered: the groups were undone and run again on unchanged inputs; a rare race looks "
        "the same as a fault";
    fault.secondsToRecovery = secondsSince(launch.disputedAt);
    fault.evidence = {Evidence::Loads};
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

void Twins::report(const Fault& fault) const {
  const DeviceInfo device{.name = Agent::cpu().name(), .isCpu = true};
  FaultRecord record = toRecord(fault, device);
  run_->journal->addFault(record);
  run_->journal->resolveFault(record);
  run_->log.faultDetected(device, record);
  run_->log.faultResolved(device, record);
  if (run_->options.onFault) run_->options.onFault(record);
}

void Twins::run(const CpuLaunch& launch) {
  const HostClock::time_point start = HostClock::now();
  const std::string parameters = digestOfParameters(launch);
  Fault fault{.kernel = readableName(launch.symbol)};
  fault.launch = ++run_->journal->lastLaunchNumber(fault.kernel);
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
                                                {.name = Agent::cpu().name()}, std::nullopt);
    tally.countLaunch();
    tally.countVerdict(masks, {}, HostClock::now() - start);
  } else {
    countUnprotected(launch, twins.error ? "it ended with an error"
                                         : "its twins did not stay on disjoint cores");
  }
  if (twins.firstDispute) {
    const Policy policy = run_->options.onMismatch;
    fault.secondsToVerdict = std::chrono::duration<double>(twins.disputedAt - start).count();
    fault = describeDispute(
        twins, policy, whyNotRecovered(twins, wereApart, digestOfParameters(launch) == parameters),
        fault);
    const bool stops = policy != Policy::Continue && !fault.secondsToRecovery;
    try {
      report(fault);
    } catch (...) {
      // The caller must learn of the fault, and not of a lesser error.
      if (!stops) throw;
    }
    if (stops)
      throw FaultDetected(fault.description + (fault.resolution.empty() ? "" : "; ") +
                          fault.resolution);
  }
  if (twins.error) std::rethrow_exception(twins.error);
}

}  // namespace twofold::offload::detail
