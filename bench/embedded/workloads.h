// Five workloads of embedded systems. Each is written twice: in C++, and in workloads.cl.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace twofold::bench {

using Words = std::vector<uint32_t>;

/// As in workloads.cl.
inline constexpr size_t kWorkloadGroup = 64;

struct Workload {
  /// The kernel's arguments.
  Words data;
  Words table;
  uint32_t size = 0;

  /// Parts that threads can share out.
  size_t tasks = 0;
  size_t workItemsForATask = 1;
  size_t wordsForATask = 1;
  void (*onCpu)(const Workload& workload, size_t firstTask, size_t endTask, Words& output);
  /// Words of the output that are known without running either version, with their places.
  std::vector<std::pair<size_t, uint32_t>> known;
};

struct WorkloadKind {
  const char* name;
  const char* kernel;
  /// The small ones only show that it works.
  Workload (*make)(bool small);
  /// If there is one, a further input that is only verified.
  Workload (*example)() = nullptr;
};

std::vector<WorkloadKind> workloadKinds();

}  // namespace twofold::bench
