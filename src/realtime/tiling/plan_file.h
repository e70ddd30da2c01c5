// Plans as text. A plan is right only for the launches that it was traced from, so the file
// describes each of them, and ends in a digest of all its words.
#pragma once

#include "realtime/tiling/plan.h"
#include "realtime/tiling/recorded_launch.h"

namespace twofold::tiling {

std::string writePlan(const Plan& plan, std::span<const RecordedLaunch> launches,
                      const std::string& device);

/// Throws a UsageError that names the file, the line and the cause.
Plan readPlan(std::string_view bytes, const std::string& fileName,
              std::span<const RecordedLaunch> launches, const std::string& device);

}  // namespace twofold::tiling
