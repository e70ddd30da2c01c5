// Orders that need no search: whenever a processor is free, it takes the most urgent items.
// They serve plans in which an item must overtake more others than the search can keep track of.
#pragma once

#include "realtime/schedule/search.h"

namespace twofold::schedule {

/// Uses so many cores, and batches up to `largest`; either may be zero. The path meets the
/// deadlines of its own cycle, and has no pauses.
std::optional<Path> urgentFirst(const std::vector<Window>& windows, const Processors& processors,
                                uint32_t cores, size_t largest);

}  // namespace twofold::schedule
