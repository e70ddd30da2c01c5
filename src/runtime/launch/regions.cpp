#include "runtime/launch/regions.h"

#include <atomic>

#include <pthread.h>

namespace twofold {
namespace {

struct Regions {
  std::atomic<int64_t> open = 0;
  /// Those that were open when this process was forked. It may still come to their ends.
  std::atomic<int64_t> inherited = 0;
};

std::array<Regions, 2> byKind;

Regions& regionsOf(RegionKind kind) { return byKind.at(static_cast<size_t>(kind)); }

void leaveAll() {
  for (Regions& regions : byKind) regions.inherited += regions.open.exchange(0);
}

}  // namespace

void beginRegion(RegionKind kind) {
  [[maybe_unused]] static const int kOnce = pthread_atfork(nullptr, nullptr, leaveAll);
  ++regionsOf(kind).open;
}

void endRegion(RegionKind kind) {
  Regions& regions = regionsOf(kind);
  if (--(regions.open > 0 ? regions.open : regions.inherited) < 0)
    throw UsageError("it ends a region that it has not begun");
}

std::optional<Reason> refusalByRegion() {
  if (regionsOf(RegionKind::Unprotected).open == 0 || regionsOf(RegionKind::Protected).open != 0)
    return std::nullopt;
  return Reason{ReasonCode::OutsideRegion, "the program launched it in an unprotected region"};
}

}  // namespace twofold
