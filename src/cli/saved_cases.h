// The cases of `twofold watch --save-cases`: `twofold replay`, and the same as work of a screen.
#pragma once

#include "screen/result.h"

namespace twofold::cli {

using CaseWork = std::function<screen::WorkResult(const std::shared_ptr<Device>&)>;

/// Throws a UsageError if the file is no whole case. A case that a device cannot run is part of the
/// result.
CaseWork loadCaseAsWork(const std::string& file);

}  // namespace twofold::cli
