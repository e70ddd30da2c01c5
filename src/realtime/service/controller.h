// Chooses the batch size from the rate at which items arrive.
#pragma once

#include <twofold/service.h>

#include "device/clock.h"

namespace twofold::service {

class Controller {
 public:
  /// `table` is sorted by size. Arrivals are forgotten with the time constant `memorySeconds`.
  Controller(std::vector<BatchThroughput> table, double memorySeconds);
  explicit Controller(uint32_t fixedBatch) : Controller({{fixedBatch, 0}}, 1) {}

  void observe(HostClock::time_point now, size_t arrivals);
  /// The smallest whose throughput exceeds the rate, or else the fastest.
  uint32_t batch() const;
  uint32_t largestBatch() const { return table_.back().size; }

 private:
  std::vector<BatchThroughput> table_;
  double memorySeconds_;
  double itemsPerSecond_ = 0;
  HostClock::time_point observed_;
};

}  // namespace twofold::service
