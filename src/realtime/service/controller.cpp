#include "realtime/service/controller.h"

#include <algorithm>
#include <cmath>

namespace twofold::service {

Controller::Controller(std::vector<BatchThroughput> table, double memorySeconds)
    : table_(std::move(table)), memorySeconds_(memorySeconds) {}

void Controller::observe(HostClock::time_point now, size_t arrivals) {
  const double age = std::chrono::duration<double>(now - observed_).count() / memorySeconds_;
  observed_ = now;
  itemsPerSecond_ =
      itemsPerSecond_ * std::exp(-age) + static_cast<double>(arrivals) / memorySeconds_;
  // An idle service would otherwise compute with subnormal numbers, which is slow.
  if (itemsPerSecond_ < 1e-9) itemsPerSecond_ = 0;
}

uint32_t Controller::batch() const {
  for (const BatchThroughput& entry : table_) {
    if (entry.itemsPerSecond > itemsPerSecond_) return entry.size;
  }
  return std::ranges::max_element(table_, {}, &BatchThroughput::itemsPerSecond)->size;
}

}  // namespace twofold::service
