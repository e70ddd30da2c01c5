// The one gap that is more than unseen work: the replicas are known to differ, and nothing has
// shown that the program's results are right.
#pragma once

#include <algorithm>

#include <twofold/record.h>

namespace twofold {

inline constexpr const char* kUnsettledDifference =
    "the replicas' memories differ, by a fault or because a kernel without PTX wrote through an "
    "encoded address, so results may be wrong; --checkpoint would settle that";

inline bool hasUnsettledDifference(const RunRecord& record) {
  return std::ranges::count(record.gaps, kUnsettledDifference) != 0;
}

}  // namespace twofold
