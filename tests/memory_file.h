// Gives a fuzzer's bytes to a reader that takes a path.
#pragma once

#include <cstdlib>
#include <string>

#include <sys/mman.h>

#include "support/files.h"

namespace twofold::test {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : file_(memfd_create("input", 0)) {
    if (!file_) std::abort();
    writeAll(file_.get(), bytes, "the input");
  }

  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  FileDescriptor file_;
};

}  // namespace twofold::test
