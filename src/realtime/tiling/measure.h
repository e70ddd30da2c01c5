// Times a candidate whole and in several shapes. It works on copies of the buffers that the
// candidate writes; no address depends on what those hold.
#pragma once

#include <twofold/tiling.h>

#include "realtime/tiling/clusters.h"
#include "realtime/tiling/replay.h"

namespace twofold::tiling {

struct Shape {
  uint64_t stripBytes = 0;
  uint32_t queues = 1;
  double wholeMilliseconds = 0;
  double tiledMilliseconds = 0;

  /// By more than noise.
  bool isFaster() const { return tiledMilliseconds < 0.97 * wholeMilliseconds; }
};

class ShapeFinder {
 public:
  /// The options hold the cache's size.
  ShapeFinder(Device& device, Queue& queue, Replayer& replayer,
              std::span<const RecordedLaunch> launches, const TilingOptions& options);

  /// For each candidate. The largest get the time first.
  std::vector<Shape> fastest(std::span<const Candidate> candidates);

 private:
  Shape fastest(const Candidate& candidate);
  Substitutes copyWrittenBuffers(const Candidate& candidate) const;
  double millisecondsOf(std::span<const Step> steps, const Substitutes& copies) const;
  std::vector<Shape> shapesToTry() const;

  Device* device_;
  Queue* queue_;
  Replayer* replayer_;
  std::span<const RecordedLaunch> launches_;
  TilingOptions options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// By the footprints and buffers of a candidate's launches.
  std::map<std::vector<std::pair<const Footprint*, std::vector<uint32_t>>>, Shape> known_;
};

}  // namespace twofold::tiling
