// What `twofold watch` tells the program's processes, beside their Options.
#pragma once

#include <cstdint>
#include <string>

namespace twofold {

struct WatchSettings {
  /// The share of the program's time that sampling may add: above 0, and at most 1.
  double budget = 0.01;
  /// The most device memory that samples may take, for each device of a process.
  uint64_t scratchBytes = uint64_t{1} << 30;
  /// Where mismatches are saved as test cases: an absolute path, or empty for nowhere.
  std::string caseFolder;
};

}  // namespace twofold
