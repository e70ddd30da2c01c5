// The only use of oneTBB. This file is linked into programs, not into libtwofold.
#include <oneapi/tbb/parallel_for.h>
#include <twofold/offload/queue.h>

namespace twofold::offload::detail {

void spreadOverThreads(uint64_t count, const std::function<void(uint64_t, uint64_t)>& body) {
  tbb::parallel_for(tbb::blocked_range<uint64_t>(0, count),
                    [&](const auto& part) { body(part.begin(), part.end()); });
}

}  // namespace twofold::offload::detail
