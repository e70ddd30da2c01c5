#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "ptx/parser.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    twofold::ptx::parse({reinterpret_cast<const char*>(data), size}, "input.ptx");
  } catch (const twofold::ptx::SyntaxError& error) {
    if (error.position.line == 0 || error.position.column == 0) std::abort();
  }
  return 0;
}
