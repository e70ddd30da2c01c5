// A plan as the search sees it: the items of one cycle, and what the processors take for them.
#pragma once

#include <twofold/schedule.h>

namespace twofold::schedule {

/// The time that a job keeps its processor, slack included, and its energy.
struct Slot {
  Duration time{};
  double joules = 0;
};

struct Processors {
  explicit Processors(const Plan& plan);

  uint32_t cores = 0;
  Slot cpu;
  /// Those that the plan lists.
  std::vector<uint32_t> sizes;
  /// For each size from 0 to the largest.
  std::vector<Slot> batches;
  /// The most items in a second.
  double coreRate = 0;
  double gpuRate = 0;
};

struct Window {
  Item item;
  Duration arrival{};
  Duration deadline{};
};

/// Those of the first hyperperiod, by arrival and then by deadline.
std::vector<Window> windowsOf(const Plan& plan, Fraction hyperperiod);

/// The windows of one cycle in the same order, beginning with `first[cut]`.
std::vector<Window> cycleFrom(const Plan& plan, Fraction hyperperiod,
                              const std::vector<Window>& first, size_t cut, uint32_t hyperperiods);

/// The jobs of each kind in the order of their starts, as places in a cycle's windows. Jobs of one
/// length lose nothing by taking the cores in turn.
struct Order {
  std::vector<uint32_t> cpu;
  std::vector<std::vector<uint32_t>> gpu;
};

struct Starts {
  std::vector<Duration> cpu;
  std::vector<Duration> gpu;
  /// If the order cannot be repeated: the window that it fails.
  std::optional<uint32_t> late;
};

/// The earliest starts at which each cycle also waits for the jobs of the one before.
Starts earliestStarts(const Order& order, const std::vector<Window>& windows,
                      const Processors& processors, Duration cycle);

}  // namespace twofold::schedule
