// A setting that names nothing of the run is probably a slip, and would otherwise pass in silence.
#pragma once

#include <twofold/options.h>

namespace twofold {

/// A note for each rule that matched no kernel, and for the quarantine keys that matched no device.
std::vector<std::string> notesOnUnmatchedSettings(const Options& options, const RunRecord& record);

}  // namespace twofold
