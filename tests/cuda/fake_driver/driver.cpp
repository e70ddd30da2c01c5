#include "cuda/fake_driver/driver.h"

#include <cstdio>

#include "failing_calls/failing_calls.h"

namespace fake {

int driverVersion() { return static_cast<int>(settingOr("FAKE_CUDA_VERSION", 13000)); }

Driver& driver() {
  // It is never destroyed, because exit handlers still call the driver.
  static auto* const instance = new Driver;
  return *instance;
}

ThreadState& thisThread() {
  thread_local ThreadState state;
  return state;
}

CUresult call(const std::function<void()>& body) {
  if (thisThread().inHostFunction) return CUDA_ERROR_NOT_PERMITTED;
  const std::lock_guard lock(driver().mutex);
  try {
    require(driver().initialized, CUDA_ERROR_NOT_INITIALIZED);
    const failing_calls::Failure planned = failing_calls::countCall();
    require(planned != failing_calls::Failure::Passing, CUDA_ERROR_OUT_OF_MEMORY);
    require(planned != failing_calls::Failure::Lasting, CUDA_ERROR_LAUNCH_FAILED);
    body();
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.message.empty()) std::fprintf(stderr, "fake CUDA: %s\n", failure.message.c_str());
    return failure.result;
  }
}

}  // namespace fake

using namespace fake;

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  const std::lock_guard lock(driver().mutex);
  driver().initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = driverVersion();
  return CUDA_SUCCESS;
}

// clang-format off
#define FAKE_ERRORS(E)                                                                             \
  E(INVALID_VALUE) E(OUT_OF_MEMORY) E(NOT_INITIALIZED) E(DEINITIALIZED) E(NO_DEVICE)               \
  E(INVALID_DEVICE) E(INVALID_IMAGE) E(INVALID_CONTEXT) E(NO_BINARY_FOR_GPU) E(INVALID_PTX)        \
  E(UNSUPPORTED_PTX_VERSION) E(FILE_NOT_FOUND) E(INVALID_HANDLE) E(ILLEGAL_STATE) E(NOT_FOUND)     \
  E(NOT_READY) E(ILLEGAL_ADDRESS) E(LAUNCH_OUT_OF_RESOURCES) E(LAUNCH_TIMEOUT)                     \
  E(CONTEXT_IS_DESTROYED) E(ASSERT) E(HOST_MEMORY_ALREADY_REGISTERED)                              \
  E(HOST_MEMORY_NOT_REGISTERED) E(HARDWARE_STACK_ERROR) E(ILLEGAL_INSTRUCTION)                     \
  E(MISALIGNED_ADDRESS) E(INVALID_PC) E(LAUNCH_FAILED) E(COOPERATIVE_LAUNCH_TOO_LARGE)             \
  E(NOT_PERMITTED) E(NOT_SUPPORTED) E(STREAM_CAPTURE_UNSUPPORTED) E(STREAM_CAPTURE_INVALIDATED)    \
  E(STREAM_CAPTURE_MERGE) E(STREAM_CAPTURE_UNMATCHED) E(STREAM_CAPTURE_UNJOINED)                   \
  E(STREAM_CAPTURE_ISOLATION) E(STREAM_CAPTURE_IMPLICIT) E(CAPTURED_EVENT) E(INVALID_CLUSTER_SIZE) \
  E(INVALID_RESOURCE_TYPE) E(INVALID_RESOURCE_CONFIGURATION) E(GRAPH_EXEC_UPDATE_FAILURE)      \
  E(UNKNOWN)
// clang-format on

CUresult cuGetErrorName(CUresult error, const char** name) {
  if (name == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *name = error == CUDA_SUCCESS ? "CUDA_SUCCESS" : nullptr;
#define FAKE_NAME(suffix) \
  if (error == CUDA_ERROR_##suffix) *name = "CUDA_ERROR_" #suffix;
  FAKE_ERRORS(FAKE_NAME)
  return *name == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }
