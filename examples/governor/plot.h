#pragma once

#include <string>
#include <vector>

#include <twofold/governor.h>

namespace governed {

struct Moment {
  twofold::governor::Reading reading;
  twofold::governor::Resolution resolution;
};

using Trace = std::vector<Moment>;

/// The energy left, the power and the resolution of both runs, over time.
std::string toSvg(const Trace& fixed, const Trace& governed, const std::string& powerSource);

}  // namespace governed
