#include "ptx/fatbin.h"
#include "twofold/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view fatbin(reinterpret_cast<const char*>(data), size);
  const bool promised = twofold::ptx::hasPtx(fatbin);
  try {
    if (twofold::ptx::ptxIn(fatbin, 90) && !promised) __builtin_trap();
  } catch (const twofold::UsageError&) {
    return 0;
  }
  return 0;
}
