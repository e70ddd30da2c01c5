// The cheapest ways through one cycle, as shortest paths in a DAG.
//
// A node is (items that have arrived, items that wait for the GPU). Its edges put the next item on
// a core, let it wait, or launch the most urgent of those that wait as a batch; an edge weighs its
// energy. Whether an edge can be taken depends on when the processors are free, so a node keeps
// several paths: those that no other beats in both energy and time. It is a heuristic because it
// limits the paths in a node, the sizes tried for a launch, and the orders of jobs on the cores.
#pragma once

#include "realtime/schedule/timeline.h"

namespace twofold::schedule {

/// What the cycle before leaves running.
struct Backlog {
  Duration gpuFree{};
  /// The starts of its last jobs on the cores, in order.
  std::vector<Duration> cpuStarts;
  /// Whether this cycle must leave the GPU free by the same time.
  bool binding = false;

  Backlog earlierBy(Duration time) const;
};

/// A point between two arrivals at which no item waits.
struct Pause {
  /// How many windows lie before it.
  size_t after = 0;
  Backlog backlog;
};

struct Path {
  double joules = 0;
  Order order;
  Pause end;
  /// The one nearest to the middle, where the cycle's ends have the least effect.
  std::optional<Pause> middle;
};

struct Search {
  /// The cheapest first. Each meets the deadlines of its own cycle.
  std::vector<Path> paths;
  /// Without a path: the window that none could serve.
  uint32_t stuckAt = 0;
  /// How many edges were tried.
  uint64_t effort = 0;
};

/// `width` is about how many paths are kept from one arrival to the next.
Search searchCycle(const std::vector<Window>& windows, const Processors& processors, Duration cycle,
                   const Backlog& backlog, size_t width);

}  // namespace twofold::schedule
