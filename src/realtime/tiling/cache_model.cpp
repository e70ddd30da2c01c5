#include "realtime/tiling/cache_model.h"

#include <list>
#include <unordered_map>

#include "manifest/trace_table.h"
#include "support/arithmetic.h"

namespace twofold::tiling {
namespace {

constexpr uint64_t kSampledLines = 512;

class LruCache {
 public:
  explicit LruCache(size_t lines) : capacity_(lines) {}

  /// Whether it was there.
  bool touch(uint64_t line) {
    const auto [place, added] = places_.try_emplace(line);
    if (!added) {
      newestFirst_.splice(newestFirst_.begin(), newestFirst_, place->second);
      return true;
    }
    place->second = newestFirst_.insert(newestFirst_.begin(), line);
    if (newestFirst_.size() > capacity_) {
      places_.erase(newestFirst_.back());
      newestFirst_.pop_back();
    }
    return false;
  }

 private:
  size_t capacity_;
  std::list<uint64_t> newestFirst_;
  std::unordered_map<uint64_t, std::list<uint64_t>::iterator> places_;
};

std::span<const std::vector<LineRun>> slicesOf(const Step& step, const Footprint& footprint) {
  const std::span all(footprint.slices);
  if (step.kind == Step::Kind::Whole) return all;
  return all.first(divideRoundingUp(step.end, footprint.sliceLength))
      .subspan(step.begin / footprint.sliceLength);
}

}  // namespace

double simulateHitRate(const Candidate& candidate, std::span<const Step> steps, size_t cacheBytes) {
  const uint64_t lines = cacheBytes / trace::kLineBytes;
  // Odd, so that it does not keep step with the rows of an image.
  const uint64_t stride = (lines / kSampledLines) | 1;
  LruCache cache(lines / stride);
  double reads = 0;
  double hits = 0;
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::Wait) continue;
    const TracedLaunch& launch = candidate.launches[step.launch - candidate.first];
    for (const std::vector<LineRun>& slice : slicesOf(step, *launch.footprint)) {
      for (const LineRun& run : slice) {
        const uint64_t buffer = uint64_t{launch.buffers[run.argument]} << 32;
        for (uint64_t line = divideRoundingUp<uint64_t>(run.begin, stride) * stride; line < run.end;
             line += stride) {
          const bool hit = cache.touch(buffer | line);
          reads += run.written ? 0 : 1;
          hits += hit && !run.written ? 1 : 0;
        }
      }
    }
  }
  return reads == 0 ? 0 : hits / reads;
}

}  // namespace twofold::tiling
