#include "runtime/unchanged/escape_watch.h"

#include <algorithm>

#include "support/text.h"

namespace twofold::cuda {

EscapeWatch::EscapeWatch(const Workspace& work, const Ranges& reach) : work_(work) {
  constexpr size_t kMostParts = 32;
  RangeSet rest = work.map.copied();
  for (const ByteRange& range : reach) {
    rest.remove(range);
    if (parts_.size() < kMostParts) parts_.emplace_back();
    parts_.back().ranges.push_back(range);
  }
  parts_.push_back({rest.parts()});
  for (Part& part : parts_) part.hashes = hashesOf(part.ranges);
}

std::array<uint64_t, 2> EscapeWatch::hashesOf(const Ranges& ranges) const {
  return work_.comparer.run(ranges, reconcile::kHashContents).contents;
}

bool EscapeWatch::undoEscape(const std::string& kernel) const {
  if (std::ranges::all_of(
          parts_, [&](const Part& one) { return hashesOf(one.ranges)[0] == one.hashes[0]; }))
    return false;
  for (const Part& part : parts_) {
    const std::array<uint64_t, 2> now = hashesOf(part.ranges);
    if (now == part.hashes) continue;
    if (now[0] != part.hashes[0] && now[1] != part.hashes[1]) {
      throw UsageError(formatted(
          "{} follows an encoded address, so its second run has changed the program's memory; give "
          "it the scheme none with --config",
          kernel));
    }
    work_.comparer.run(part.ranges,
                       now[0] != part.hashes[0] ? reconcile::kAdopt : reconcile::kRefresh);
  }
  return true;
}

}  // namespace twofold::cuda
