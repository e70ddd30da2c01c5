// The CUDA driver, through a table of functions that is filled at run time.
#pragma once

#include <functional>
#include <memory>

#include <cuda.h>
#include <twofold/error.h>

#include "device/cuda/functions.h"

namespace twofold::cuda {

inline constexpr const char* kDriverLibrary = "libcuda.so.1";

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define TWOFOLD_MEMBER(name) decltype(&::name) name = nullptr;
  TWOFOLD_CUDA_FUNCTIONS(TWOFOLD_MEMBER)
#undef TWOFOLD_MEMBER

  /// Throws DriverError unless the status is CUDA_SUCCESS.
  void check(CUresult status, const char* call) const;
  /// 0 if the driver does not know it.
  size_t attributeOf(CUfunction function, CUfunction_attribute key) const;
};

/// Functions that the driver lacks give CUDA_ERROR_NOT_SUPPORTED.
Api resolveApi(const std::function<void*(const char*)>& find);
/// Null without a driver that starts.
const Api* systemApi();
/// For objects that the program made. Under `twofold run`, only this one passes the hooks.
const Api* programsApi();

/// Makes a context current for a while.
class CurrentContext {
 public:
  CurrentContext(const Api& api, CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  const Api* api_;
  bool pushed_ = false;
};

/// For a while, lets this thread wait for Twofold's own streams though a graph is being captured.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Api& api) : api_(&api) { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange(); }

 private:
  void exchange() { api_->cuThreadExchangeStreamCaptureMode(&other_); }

  const Api* api_;
  CUstreamCaptureMode other_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// A driver's handle, with what destroys it.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle>
Owned<Handle> borrowed(Handle handle) {
  return {std::shared_ptr<void>(), handle};
}

}  // namespace twofold::cuda
