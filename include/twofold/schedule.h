// Deadline batching: the items of periodic streams pass through one function, singly on CPU cores
// or in batches on the GPU, under a static schedule that meets every deadline with little energy.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <twofold/session.h>

namespace twofold::offload {
class Queue;
}

namespace twofold::schedule {

using Duration = std::chrono::nanoseconds;

/// An exact number of seconds, such as {1, 30} for 30 items a second.
struct Fraction {
  int64_t numerator = 0;
  int64_t denominator = 1;

  double seconds() const {
    return static_cast<double>(numerator) / static_cast<double>(denominator);
  }
};

struct PeriodicStream {
  std::string name;
  Fraction period;
  /// From an item's arrival. Without it, the period.
  std::optional<Duration> deadline;
  /// When the first item arrives. Less than the period.
  Duration offset{};
};

/// Of one job: an item on a core, or a batch on the GPU.
struct Cost {
  Duration time{};
  /// Beyond what the processor takes when idle. Without it, the processor's watts for that time.
  std::optional<double> joules;
};

enum class EnergySource : uint8_t { User, Rapl, Nvml, NvmlAndRapl };

struct Cpu {
  uint32_t cores = 1;
  Cost item;
  /// What one busy core adds.
  std::optional<double> watts;
  EnergySource energySource = EnergySource::User;
};

struct Batch {
  uint32_t size = 1;
  Cost cost;
};

struct Gpu {
  /// By rising size. A batch of a size between two costs as much as the larger.
  std::vector<Batch> batches;
  std::optional<double> watts;
  EnergySource energySource = EnergySource::User;
  /// The scheme that the costs include, if that is known.
  std::optional<Scheme> scheme;
};

struct Plan {
  std::vector<PeriodicStream> streams;
  std::optional<Cpu> cpu;
  std::optional<Gpu> gpu;
  /// Leaves each job the time to run once more.
  bool reexecution = false;
  /// The longest cycle to try.
  uint32_t mostHyperperiods = 16;
};

struct Item {
  /// Its place in Plan::streams.
  uint32_t stream = 0;
  /// It arrives at offset + number * period.
  int64_t number = 0;

  bool operator==(const Item&) const = default;
};

struct Job {
  /// None for the GPU.
  std::optional<uint32_t> core;
  Duration start{};
  Duration time{};
  /// Kept free after it, for a re-execution.
  Duration slack{};
  double joules = 0;
  std::vector<Item> items;
};

/// One cycle, which repeats without end. It may begin at any time in the first hyperperiod, and its
/// last jobs may overlap the first of the next.
struct Schedule {
  Fraction hyperperiod;
  uint32_t hyperperiods = 1;
  /// By start.
  std::vector<Job> jobs;
  /// With each cycle the jobs move this many cores on, round the ring of cores.
  uint32_t coreShift = 0;
  /// Of one cycle.
  double joules = 0;

  Fraction cycle() const { return {hyperperiod.numerator * hyperperiods, hyperperiod.denominator}; }
};

class TWOFOLD_API Infeasible : public UsageError {
 public:
  Infeasible(const std::string& message, Item unserved, bool isProven)
      : UsageError(message), item(unserved), proven(isProven) {}

  /// The one that cannot be served.
  Item item;
  /// Otherwise the search, which is not exhaustive, found no way.
  bool proven;
};

/// Reads a TOML file. Throws a UsageError that names the line and the column.
TWOFOLD_API Plan readPlan(const std::string& path);
TWOFOLD_API std::string toToml(const Plan& plan);

/// Gives the same schedule on every machine. Throws Infeasible, or a UsageError for a bad plan.
TWOFOLD_API Schedule findSchedule(const Plan& plan);

/// Each function returns when its results are ready for use.
struct Work {
  /// Called on one thread for each core. Twofold cannot check what it computes, so
  /// `twofold run` lists each call by execute() as an unprotected launch.
  std::function<void(Item item, uint32_t core)> onCpu;
  /// Called on the caller's thread, so it may use the caller's Session.
  std::function<void(std::span<const Item> batch)> onGpu;
};

struct ProfileOptions {
  uint32_t samples = 20;
  /// A job's time is that of its slowest sample, times this.
  double headroom = 1.25;
  /// How long each job is repeated under the energy counters. Zero leaves them unread.
  Duration metering = std::chrono::seconds(2);
};

/// The plan with measured times for the CPU's item and each of its batch sizes, and with measured
/// energies where NVML or RAPL can be read. `work.onGpu` must launch in `session`, whose scheme is
/// thus part of the cost; a launch that the scheme leaves unprotected is a UsageError.
TWOFOLD_API Plan profile(Plan plan, const Work& work, Session& session,
                         const ProfileOptions& options = {});

/// The same where `work.onGpu` launches on a queue, of either agent.
TWOFOLD_API Plan profile(Plan plan, const Work& work, offload::Queue& queue,
                         const ProfileOptions& options = {});

struct ExecuteOptions {
  /// The items that arrive in so many cycles are served.
  uint32_t cycles = 1;
  /// The time from which the streams count. Without it, now.
  std::optional<std::chrono::steady_clock::time_point> origin;
  /// Ends the run after the jobs that have begun.
  std::stop_token stop;
};

struct StreamOutcome {
  uint64_t served = 0;
  /// Served, but after their deadline.
  uint64_t missed = 0;
  /// From an item's arrival to the end of its job.
  Duration longestLatency{};
  /// Served by Work::onCpu.
  uint64_t unchecked = 0;
};

/// Starts each job at its time, or as soon after as its processor is free. Gives an outcome for
/// each stream. What `work` throws ends the run, and is thrown again.
TWOFOLD_API std::vector<StreamOutcome> execute(const Plan& plan, const Schedule& schedule,
                                               const Work& work,
                                               const ExecuteOptions& options = {});

}  // namespace twofold::schedule
