// The file that chooses a scheme for each kernel.
#pragma once

#include <string>
#include <vector>

#include <twofold/schemes.h>

namespace twofold::cli {

/// Throws a UsageError that names the line and the column.
std::vector<KernelRule> readConfiguration(const std::string& path);

}  // namespace twofold::cli
