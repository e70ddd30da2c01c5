// The parts of its work that a program has asked to protect, or not to. They hold for all threads,
// since a framework launches from threads of its own, but not for a forked child. Safe for
// several threads.
#pragma once

#include <optional>

#include "record/reason.h"

namespace twofold {

enum class RegionKind : uint8_t { Unprotected, Protected };

void beginRegion(RegionKind kind);
/// Throws a UsageError if none of that kind is open.
void endRegion(RegionKind kind);

/// Why launches now run once: an unprotected region is open, and no protected one.
std::optional<Reason> refusalByRegion();

}  // namespace twofold
