// A shared library with no code, made in memory, that only needs other libraries. Opening it puts
// those into one scope for symbols, in the order given.
#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace twofold {

/// Where the loader looks for a library that is named without a folder.
struct SearchPath {
  /// DT_RPATH or DT_RUNPATH.
  int64_t tag = 0;
  /// Empty for none.
  std::string folders;
};

class ScopeFile {
 public:
  /// Throws a UsageError if there is no memory or descriptor for it.
  ScopeFile(const std::vector<std::string>& libraries, const SearchPath& search);

  /// For dlopen, while this object exists.
  const char* path() const { return path_.c_str(); }

 private:
  FileDescriptor file_;
  std::string path_;
};

}  // namespace twofold
