// Keeps a program's outputs off its inputs, and off each other.
#pragma once

#include <string>
#include <vector>

namespace twofold {

struct NamedOutput {
  const char* option;
  /// Empty if it is not wanted.
  std::string path;
};

/// Also through links, and if the file is yet to be made.
bool isSameFile(const std::string& one, const std::string& other);

/// Throws a UsageError if an output would replace an input or another output, is a folder, or
/// lacks one. Call it before the work.
void checkOutputs(const std::vector<NamedOutput>& outputs, const std::vector<std::string>& inputs);

}  // namespace twofold
