#pragma once

#include <filesystem>
#include <string_view>

namespace twofold {

/// A file of this installation, such as "bin/twofold-compile", found relative to the program or
/// library that holds this code.
std::filesystem::path installedFile(std::string_view relativePath);

}  // namespace twofold
