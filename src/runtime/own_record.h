#pragma once

#include <twofold/options.h>

#include "runtime/config/watch_settings.h"

namespace twofold {

/// A run record that a process writes of itself. It has no exit status, and its verdict is on the
/// launches so far.
std::string ownRecordAsJson(RunRecord record, const Options& options,
                            const std::optional<WatchSettings>& watch = {});

}  // namespace twofold
