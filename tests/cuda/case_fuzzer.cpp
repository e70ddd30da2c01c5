#include "runtime/sampling/cuda/test_case.h"
#include "support/digest.h"

// The input gets a valid checksum, behind which the parser would otherwise stay hidden.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twofold;
  const std::string body(reinterpret_cast<const char*>(data), size);
  std::string saved;
  try {
    saved = encode(cuda::decodeTestCase("twofold case 1\n" + digest({body}) + "\n" + body, "it"));
  } catch (const UsageError&) {
    return 0;
  }
  if (encode(cuda::decodeTestCase(saved, "it")) != saved) __builtin_trap();
  return 0;
}
