#include "offload/twins.h"

#include <barrier>
#include <set>

#include <sched.h>

#include "device/clock.h"
#include "device/opencl/device_info.h"
#include "offload/twin_faults.h"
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
};

/// One thread's chunk of a round, which its partner runs second.
struct Trial {
  std::optional<Chunk> chunk;
  WriteLog::Fingerprint first;
  WriteLog::Fingerprint second;
  WriteLog::Image firstImage;
  std::span<const ByteRange> secondChanges;
  /// The hash of what the first run of the round's first attempt loaded.
  uint64_t firstLoads = 0;

  bool isDisputed() const { return chunk && !first.writesTheSameAs(second); }
};

enum class Outcome : uint8_t { Commit, Repeat, Stop };

/// What the threads of one launch share.
class TwinLaunch {
 public:
  TwinLaunch(const CpuLaunch& launch, Run& run, uint64_t number, size_t pairs,
             const std::optional<FaultSpec>& injected)
      : launch_(&launch),
        run_(&run),
        trials_(2 * pairs),
        meeting_(std::ssize(trials_)),
        judging_(std::ssize(trials_), Judge{this}) {
    constexpr uint64_t kItemsInChunk = 32768;
    const Index size = launch.shape.size;
    groupsInChunk_ = std::clamp<uint64_t>(launch.groups() / (2 * pairs), 1,
                                          kItemsInChunk / (uint64_t{1} * size.x * size.y * size.z));
    const std::optional<FaultSpec>& spec = run.faultToPlant.spec;
    if (spec && (spec->permanent || spec->launch == number) &&
        (spec->kernel.empty() || kernelMatches(launch.symbol, spec->kernel))) {
      toPlant_ = &*spec;
    }
    if (injected) toPlant_ = &*injected;
  }

  void work(size_t pair, uint32_t side, uint32_t processor) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    // Where it really ran is checked afterwards.
    sched_setaffinity(0, sizeof only, &only);
    GroupRunner runner(*launch_);
    WriteLog log(runner.scratch(), __builtin_frame_address(0));
    Trial& own = trials_[2 * pair + side];
    Trial& partners = trials_[2 * pair + 1 - side];
    do {
      if (outcome_ != Outcome::Repeat) own.chunk = draw();
      if (own.chunk) attempt(*own.chunk, side, runner, log, own.first);
      log.swapImage(own.firstImage);
      // No thread may undo a write while another runs, which could see it come and go.
      meeting_.arrive_and_wait();
      log.undo();
      meeting_.arrive_and_wait();
      if (partners.chunk) attempt(*partners.chunk, side, runner, log, partners.second);
      partners.secondChanges = log.changes();
      judging_.arrive_and_wait();
      if (outcome_ == Outcome::Commit) {
        log.commit();
      } else {
        log.undo();
        meeting_.arrive_and_wait();
      }
    } while (!isLastRound_);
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
  bool hasRaced = false;

 private:
  struct Judge {
    TwinLaunch* launch;
    void operator()() const noexcept { launch->endRound(); }
  };

  std::optional<Chunk> draw() {
    const uint64_t first = nextGroup_.fetch_add(groupsInChunk_);
    if (first >= launch_->groups()) return std::nullopt;
    return Chunk{first, std::min(first + groupsInChunk_, launch_->groups())};
  }

  void attempt(const Chunk& chunk, uint32_t side, GroupRunner& runner, WriteLog& log,
               WriteLog::Fingerprint& result) try {
    const auto before = static_cast<uint32_t>(sched_getcpu());
    for (uint64_t group = chunk.first; group < chunk.end; ++group) {
      const WriteLog::Mark mark = log.mark();
      runner.run(group, &log);
      if (toPlant_) plant(group, side, before, log, mark);
    }
    result = log.fingerprint();
    const std::scoped_lock lock(mutex_);
    processors.at(side).insert({before, static_cast<uint32_t>(sched_getcpu())});
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    error = std::current_exception();
  }

  void plant(uint64_t group, uint32_t side, uint32_t processor, WriteLog& log,
             WriteLog::Mark mark) {
    const std::scoped_lock lock(mutex_);
    if (toPlant_->group.value_or(group) == group && toPlant_->replica.value_or(side) == side &&
        toPlant_->unit.value_or(processor) == processor &&
        (toPlant_->permanent || !run_->faultToPlant.isPlanted) &&
        log.plantFault(mark, toPlant_->bit) && !run_->faultToPlant.isPlanted.exchange(true)) {
      run_->injector ? run_->injector->noteFired("", std::nullopt)
                     : run_->journal->addPlantedFault();
    }
  }

  // On one thread, while the others wait.
  void endRound() noexcept {
    try {
      outcome_ = error ? Outcome::Stop : judge();
    } catch (...) {
      error = std::current_exception();
      outcome_ = Outcome::Stop;
    }
    attempt_ = outcome_ == Outcome::Repeat ? attempt_ + 1 : 1;
    isLastRound_ = outcome_ == Outcome::Stop ||
                   (outcome_ == Outcome::Commit && nextGroup_ >= launch_->groups());
  }

  bool runsLeftTheSameData() const {
    RangeSet writtenFirst;
    for (const Trial& trial : trials_) {
      if (!trial.chunk) continue;
      if (trial.first.atomics != trial.second.atomics || !trial.firstImage.isInMemory())
        return false;
      for (const ByteRange& range : trial.firstImage.ranges) writtenFirst.add(range);
    }
    return std::ranges::all_of(trials_, [&](const Trial& trial) {
      return std::ranges::all_of(trial.secondChanges, [&](const ByteRange& change) {
        return writtenFirst.within(change) == std::vector{change};
      });
    });
  }

  Outcome judge() {
    const auto disputed = std::ranges::find_if(trials_, &Trial::isDisputed);
    if (disputed != trials_.end() && !runsLeftTheSameData()) return judgeDispute(*disputed->chunk);
    hasRaced |= disputed != trials_.end();
    for (const Trial& trial : trials_) {
      if (attempt_ > 1 && trial.chunk && trial.firstLoads != trial.first.loads &&
          trial.firstLoads != trial.second.loads)
        return fail(*trial.chunk, kInputChanged);
    }
    return Outcome::Commit;
  }

  Outcome judgeDispute(const Chunk& chunk) {
    if (!firstDispute) {
      firstDispute = chunk;
      disputedAt = HostClock::now();
    }
    const Policy policy = run_->options.onMismatch;
    if (policy == Policy::Continue) return Outcome::Commit;
    if (policy == Policy::Stop) return fail(chunk, "");
    for (Trial& trial : trials_) {
      if (trial.chunk && trial.first.addresses != trial.second.addresses)
        return fail(*trial.chunk, kStrayWrite);
      if (attempt_ == 1) trial.firstLoads = trial.first.loads;
    }
    return attempt_ == kAttempts ? fail(chunk, kNeverAgreed) : Outcome::Repeat;
  }

  Outcome fail(const Chunk& chunk, const char* why) {
    failed = chunk;
    whyFailed = why;
    return Outcome::Stop;
  }

  const CpuLaunch* launch_;
  Run* run_;
  const FaultSpec* toPlant_ = nullptr;
  uint64_t groupsInChunk_;
  std::atomic<uint64_t> nextGroup_ = 0;
  std::vector<Trial> trials_;
  std::barrier<> meeting_;
  std::barrier<Judge> judging_;
  // Only endRound changes these three.
  Outcome outcome_ = Outcome::Commit;
  uint32_t attempt_ = 1;
  bool isLastRound_ = false;
  std::mutex mutex_;
};

void runOnPairs(TwinLaunch& launch, std::span<const std::array<uint32_t, 2>> processors) {
  bool mayStart = false;
  std::vector<std::jthread> threads;
  threads.reserve(2 * processors.size());
  // If the system refuses a thread, this promise breaks, and no other waits for a partner in vain.
  std::promise<void> allExist;
  const std::shared_future<void> start = allExist.get_future();
  for (size_t pair = 0; pair < processors.size(); ++pair) {
    for (const uint32_t side : {0U, 1U}) {
      threads.emplace_back(
          [&launch, pair, &mayStart, start, side, processor = processors[pair].at(side)] {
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
  if (method.scheme == Scheme::None && !run_->injector) return whyNoScheme(method);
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
  for (const bool resolved : {false, true}) run_->report(device, toRecord(fault, device), resolved);
}

void Twins::run(const CpuLaunch& launch) {
  const HostClock::time_point start = HostClock::now();
  const std::string parameters = digestOfParameters(launch);
  Fault fault{.kernel = readableName(launch.symbol)};
  fault.launch = ++run_->journal->lastLaunchNumber(fault.kernel);
  const size_t pairs = std::min(pairs_.size(), divideRoundingUp<size_t>(launch.groups(), 2));
  const Method method = methodFor(run_->options, launch.symbol);
  const bool isProtected = method.scheme != Scheme::None;
  const std::optional<FaultSpec> injected =
      run_->injector
          ? flipOfCampaign(*run_->injector, launch, fault.kernel, fault.launch, isProtected)
          : std::nullopt;
  TwinLaunch twins(launch, *run_, fault.launch, pairs, injected);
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
  if (!isProtected) {
    countUnprotected(launch, whyNoScheme(method));
  } else if (wereApart) {
    Journal::Tally tally = run_->journal->tally(fault.kernel, nameOf(Scheme::Diverse),
                                                {.name = Agent::cpu().name()}, std::nullopt);
    tally.countLaunch();
    tally.countVerdict(masks, {}, HostClock::now() - start);
  } else {
    countUnprotected(launch, twins.error ? "it ended with an error"
                                         : "its twins did not stay on disjoint cores");
  }
  if (twins.hasRaced) {
    run_->journal->addNote(
        formatted("the twins of kernel {} made different stores but left the same data, as threads "
                  "do that race to write one value",
                  fault.kernel));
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
