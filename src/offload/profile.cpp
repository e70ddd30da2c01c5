// Lets a deadline schedule be profiled on a queue.
#include "offload/gpu.h"
#include "realtime/schedule/profiler.h"

namespace twofold::schedule {

Plan profile(Plan plan, const Work& work, offload::Queue& queue, const ProfileOptions& options) {
  const auto meter = [&] {
    return queue.agent().isGpu() ? EnergyMeter::ofDevice(offload::detail::theGpu()->info())
                                 : EnergyMeter::ofHost();
  };
  return profile(std::move(plan), work,
                 {queue.scheme(), [&] { queue.finish(); }, [&] { return queue.record(); }, meter},
                 options);
}

}  // namespace twofold::schedule
