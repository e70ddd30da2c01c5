// Named in CUDA_INJECTION64_PATH, it has CUPTI count the kernels that a process executes. That is
// a witness to the launch total which owes nothing to Twofold's interception.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <cupti.h>

namespace {

constexpr size_t kBufferBytes = 4 << 20;
std::atomic<size_t> kernels;

void giveBuffer(uint8_t** buffer, size_t* bytes, size_t* mostRecords) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *bytes = kBufferBytes;
  *mostRecords = 0;
}

void countBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t validBytes) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, validBytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ++kernels;
  }
  std::free(buffer);
}

void report() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::fprintf(stderr, "CUPTI counted %zu kernels\n", kernels.load());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the driver's name for it
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  CUptiResult result = cuptiActivityRegisterCallbacks(giveBuffer, countBuffer);
  if (result == CUPTI_SUCCESS) result = cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (result == CUPTI_SUCCESS) {
    std::atexit(report);
  } else {
    std::fprintf(stderr, "CUPTI cannot trace kernels here: error %d\n", result);
  }
  return 1;
}
