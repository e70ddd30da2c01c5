// The file that chooses a scheme for each kernel, and accepts kernels as unprotected.
#pragma once

#include <string>
#include <vector>

#include <twofold/schemes.h>

#include "launcher/acceptance.h"

namespace twofold::cli {

struct Configuration {
  std::vector<KernelRule> rules;
  std::vector<Acceptance> acceptances;
};

/// Throws a UsageError that names the line and the column.
Configuration readConfiguration(const std::string& path);

}  // namespace twofold::cli
