#include "runtime/launch/regions.h"

#include <atomic>

namespace twofold {
namespace {

std::atomic<int64_t>& openRegions(RegionKind kind) {
  static std::array<std::atomic<int64_t>, 2> counts{};
  return counts.at(static_cast<size_t>(kind));
}

}  // namespace

void beginRegion(RegionKind kind) { ++openRegions(kind); }

void endRegion(RegionKind kind) {
  if (--openRegions(kind) < 0) throw UsageError("it ends a region that it has not begun");
}

std::optional<Reason> refusalByRegion() {
  if (openRegions(RegionKind::Unprotected) == 0 || openRegions(RegionKind::Protected) != 0)
    return std::nullopt;
  return Reason{ReasonCode::OutsideRegion, "the program launched it in an unprotected region"};
}

}  // namespace twofold
