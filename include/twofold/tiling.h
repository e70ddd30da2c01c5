// A sequence of launches that runs again and again, cut into sub-launches that find their input in
// the cache. The kernels stay as they are, and so do their results.
#pragma once

#include <chrono>
#include <filesystem>

#include <twofold/session.h>

namespace twofold {

struct TilingOptions {
  /// 0 for the size that the driver reports.
  size_t cacheBytes = 0;
  /// Times each cluster in several shapes, and keeps it only if one is faster than whole launches.
  /// Without it every cluster is kept, with half the cache for its strips.
  bool measure = true;
  /// After this, each remaining cluster is timed in one shape only.
  std::chrono::milliseconds measuringTime = std::chrono::seconds(10);
  /// How many strips run side by side, at most 8. With 0, Twofold chooses.
  uint32_t queues = 0;
};

/// Between slices of different launches. A slice is a row of groups, or a few.
struct DependencyCounts {
  uint64_t readAfterWrite = 0;
  uint64_t writeAfterRead = 0;
  uint64_t writeAfterWrite = 0;
};

/// Consecutive launches that could be tiled together, and the best shape that was found for them.
struct ClusterReport {
  /// Counted from 0.
  size_t firstLaunch = 0;
  size_t launches = 0;
  /// What the largest of them touches.
  size_t footprintBytes = 0;
  DependencyCounts dependencies;
  bool kept = false;
  size_t subLaunches = 0;
  size_t stripBytes = 0;
  uint32_t queues = 1;
  /// 0 unless measured.
  double wholeMilliseconds = 0;
  double tiledMilliseconds = 0;
  /// Of reads, in a simulation of the trace on a fully associative LRU cache.
  double wholeHitRate = 0;
  double tiledHitRate = 0;
};

struct WholeLaunches {
  std::string kernel;
  std::string reason;
  size_t launches = 0;
};

struct TilingReport {
  /// Launches that differ only in their buffers, or in values that decide no address, share one.
  size_t traces = 0;
  std::vector<ClusterReport> clusters;
  std::vector<WholeLaunches> leftWhole;
};

/// Belongs to the session's thread, and keeps its kernels and buffers alive.
///
/// Only launches under Scheme::None are tiled, and Session::record() lists them as unprotected. All
/// others run whole, exactly as Session::launch runs them.
class TWOFOLD_API LaunchSequence {
 public:
  explicit LaunchSequence(Session& session);
  LaunchSequence(LaunchSequence&&) noexcept;
  LaunchSequence& operator=(LaunchSequence&&) noexcept;
  ~LaunchSequence();

  /// Like Session::launch, but runs nothing.
  void add(const Kernel& kernel, const Range& range, const std::vector<Argument>& arguments);

  /// Traces the launches and makes a plan. Blocks. It changes no buffer: measuring works on copies
  /// of those that a cluster writes.
  TilingReport tile(const TilingOptions& options = {});

  void savePlan(const std::filesystem::path& path) const;
  /// In place of tile(). Throws UsageError, and keeps the plan that it has, if the file is damaged
  /// or was made for another device or for other launches, kernels, sizes or values.
  void loadPlan(const std::filesystem::path& path);

  /// Does not wait. Without a plan, the launches run whole.
  void run();

  size_t launches() const;
  /// How many launches run() makes of them.
  size_t subLaunches() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace twofold
