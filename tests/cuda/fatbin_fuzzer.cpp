#include "ptx/accesses/accesses.h"
#include "ptx/fatbin.h"
#include "ptx/module_state.h"
#include "twofold/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twofold::ptx;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  stateOfPtx(bytes);
  try {
    if (bytes.starts_with("/")) accessesOfPtx(bytes, "advance");
    if (!bytes.starts_with("\x7f")) {
      if (ptxIn(bytes, 90).value_or("").find('\0') != std::string::npos) __builtin_trap();
      cubinIn(bytes, 90);
    }
    stateOfCubin(bytes);
    accessesOfMachineCode(bytes, "advance");
  } catch (const twofold::UsageError&) {
    return 0;
  }
  return 0;
}
