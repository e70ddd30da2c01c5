// Gives a launch that has overwritten its inputs those inputs back, from its RestorePoint. The
// earlier launches run once more on the copies, so the program's other memory is only read.
//
// Each of those runs must repeat the fingerprints on which its replicas once agreed. And where both
// replicas of the failed run left a result in memory, the recovered launch must leave that of one
// of them. The host takes those checksums, since any unit may be bad.
#pragma once

#include "runtime/launch/restore_point.h"
#include "runtime/recovery/workbench.h"

namespace twofold {

class Rewind {
 public:
  /// Call it before anything else runs. All of its calls wait.
  Rewind(Workbench& bench, Queue& queue, const LaunchPlan& plan);

  /// Puts the inputs into the originals and the mirrors. Throws Error if it cannot.
  void restore();
  /// Whether the launch's memory now is as one of the replicas first left it.
  bool repeatsAReplica() const;

 private:
  using Sums = std::vector<uint64_t>;

  Sums sumsOf(Memory& memory, ByteRange range) const;
  Sums sumsOfOutputs(bool ofMirrors) const;
  std::shared_ptr<Memory> memoryAt(RestorePoint::Place& place) const;
  void catchUp();
  std::array<uint32_t, 2> repeat(LaunchPlan plan, const LaunchSite& site) const;
  bool isRestored(size_t argument) const;
  bool allIsCompared() const;

  Workbench* bench_;
  Queue* queue_;
  const LaunchPlan* plan_;
  std::array<Sums, 2> failedRun_;
  /// For each place, what stands for it.
  std::vector<std::shared_ptr<Memory>> memory_;
};

}  // namespace twofold
