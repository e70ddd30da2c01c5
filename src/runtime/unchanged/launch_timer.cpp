#include "runtime/unchanged/launch_timer.h"

namespace twofold::cuda {
namespace {

// Primes, so that launches that alternate between sizes are all met. A timing costs several
// launches' worth of the host's time, so they soon become rare.
uint64_t intervalAt(uint64_t launch) {
  return launch < 4 ? 1 : launch < 32 ? 7 : launch < 128 ? 31 : launch < 1024 ? 127 : 509;
}

}  // namespace

uint32_t LaunchTimer::untimedFrom(uint64_t launch) {
  const uint64_t interval = intervalAt(launch);
  return static_cast<uint32_t>((interval - launch % interval) % interval);
}

uint64_t LaunchTimer::weightOf(uint64_t launch) {
  return untimedFrom(launch) == 0 ? intervalAt(launch) : 1;
}

std::optional<LaunchTimer::Events> LaunchTimer::start(uint64_t launch, CUstream stream) {
  std::optional<Events> events = untimedFrom(launch) == 0 ? takeEvents() : std::nullopt;
  if (events && device_->api().cuEventRecord(events->start.get(), stream) != CUDA_SUCCESS)
    events.reset();
  if (events) events->launches = weightOf(launch);
  return events;
}

std::optional<LaunchTimer::Events> LaunchTimer::takeEvents() {
  constexpr size_t kMostRunning = 1024;
  collect();
  if (running_.size() >= kMostRunning) return std::nullopt;
  if (!spare_.empty()) {
    Events events = std::move(spare_.back());
    spare_.pop_back();
    return events;
  }
  try {
    return Events{device_->createEvent(CU_EVENT_DEFAULT), device_->createEvent(CU_EVENT_DEFAULT)};
  } catch (const DriverError&) {
    return std::nullopt;
  }
}

void LaunchTimer::stop(Events events, CUstream stream, std::vector<Journal::Tally> tallies,
                       double unprotectedShare) {
  if (device_->api().cuEventRecord(events.stop.get(), stream) != CUDA_SUCCESS) return;
  running_.push_back({std::move(events), std::move(tallies), unprotectedShare});
}

void LaunchTimer::collect() {
  const Api& api = device_->api();
  for (; !running_.empty(); running_.pop_front()) {
    Running& first = running_.front();
    float milliseconds = 0;
    const CUresult status =
        api.cuEventElapsedTime(&milliseconds, first.events.start.get(), first.events.stop.get());
    if (status == CUDA_ERROR_NOT_READY) return;
    if (status != CUDA_SUCCESS) continue;
    const double share =
        1e6 * milliseconds * first.unprotectedShare / static_cast<double>(first.tallies.size());
    for (Journal::Tally& tally : first.tallies)
      tally.addTiming(static_cast<uint64_t>(share), first.events.launches);
    spare_.push_back(std::move(first.events));
  }
}

}  // namespace twofold::cuda
