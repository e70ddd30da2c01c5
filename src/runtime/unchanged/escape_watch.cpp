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
  for (Part& part : parts_) part.before = look(part);
}

Findings EscapeWatch::look(const Part& part) const {
  return work_.comparer.run(part.ranges, reconcile::kHashContents);
}

bool EscapeWatch::undoEscape(const std::string& kernel) const {
  const auto isAsExpected = [&](const Part& part) {
    const std::array<uint64_t, 2> now = look(part).contents;
    return &part == &parts_.back() ? now == part.before.contents
                                   : now[0] == part.before.contents[0];
  };
  if (std::ranges::all_of(parts_, isAsExpected)) return false;
  for (const Part& part : parts_) {
    const std::array<uint64_t, 2> now = look(part).contents;
    const bool hitOriginals = now[0] != part.before.contents[0];
    const bool hitMirror = now[1] != part.before.contents[1];
    if (!hitOriginals && !hitMirror) continue;
    if ((hitOriginals && hitMirror) || part.before.differingWords != 0) {
      throw UsageError(
          formatted("{} indexes from one allocation into another, so its second run has changed "
                    "the program's memory; give it the scheme none with --config",
                    kernel));
    }
    work_.comparer.run(part.ranges, hitOriginals ? reconcile::kAdopt : reconcile::kRefresh);
  }
  return true;
}

}  // namespace twofold::cuda
