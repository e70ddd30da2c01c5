// The digest that each group of a kernel must give, computed on the host.
#pragma once

#include <cstdint>

namespace twofold::screen {

struct Task {
  uint64_t seed = 0;
  /// In a group. A power of two, and for tensor work whole warps.
  uint32_t items = 0;
  uint32_t steps = 0;
};

uint64_t integerAnswer(const Task& task);
uint64_t divisionAnswer(const Task& task);
uint64_t floatAnswer(const Task& task);
uint64_t doubleAnswer(const Task& task);
uint64_t sharedMemoryAnswer(const Task& task);
uint64_t deviceMemoryAnswer(const Task& task);
uint64_t tensorIntegerAnswer(const Task& task);

}  // namespace twofold::screen
