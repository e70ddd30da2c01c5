// The primitives that OpenCL C lacks, for each architecture.
#pragma once

#include <string>

#include "manifest/request.h"

namespace twofold::compiler {

std::string openClPrelude(const Target& target, std::string_view kernels);

}  // namespace twofold::compiler
