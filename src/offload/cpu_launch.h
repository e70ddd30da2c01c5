// A launch on the CPU, and how one thread runs its groups.
#pragma once

#include <array>
#include <vector>

#include "offload/queue_state.h"

namespace twofold::offload::detail {

class AlignedBytes {
 public:
  explicit AlignedBytes(size_t bytes)
      : lines_(std::make_unique_for_overwrite<Line[]>(bytes / sizeof(Line) + 1)), bytes_(bytes) {}

  std::span<std::byte> span() const { return {reinterpret_cast<std::byte*>(lines_.get()), bytes_}; }

 private:
  struct alignas(kMaxGroupAlignment) Line {
    std::array<std::byte, kMaxGroupAlignment> bytes;
  };

  std::unique_ptr<Line[]> lines_;
  size_t bytes_;
};

struct CpuLaunch {
  uint64_t groups() const { return uint64_t{1} * shape.count.x * shape.count.y * shape.count.z; }

  const KernelCode* code;
  std::string symbol;
  AlignedBytes parameters;
  /// Without an id.
  Group shape;
  /// The kernel does not see its groups, so those at the edge are smaller.
  bool trimsGroups;
  /// What it captures stays allocated, also if an exception destroys the program's containers.
  std::vector<std::shared_ptr<Place>> places;
};

class GroupRunner {
 public:
  explicit GroupRunner(const CpuLaunch& launch)
      : launch_(&launch),
        // Frames follow the group memory.
        memoryBytes_((launch.code->groupBytes + launch.shape.launchBytes + kMaxGroupAlignment - 1) /
                     kMaxGroupAlignment * kMaxGroupAlignment),
        scratch_(memoryBytes_ + launch.code->frameBytes) {}

  std::span<const std::byte> scratch() const { return scratch_.span(); }
  /// With a log, group memory starts as zeros. Throws UsageError if its items part at a barrier.
  void run(uint64_t number, WriteLog* log);

 private:
  const CpuLaunch* launch_;
  size_t memoryBytes_;
  AlignedBytes scratch_;
};

}  // namespace twofold::offload::detail
