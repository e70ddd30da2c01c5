// Functions of drivers that are newer than the headers. cuGetProcAddress gives them only if
// FAKE_CUDA_VERSION is high enough.
#pragma once

#include <cuda.h>

namespace fake {
/// The release of the functions that no real driver has.
inline constexpr int kFutureVersion = 99000;
}  // namespace fake

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-redundant-declaration): the driver's names
extern "C" {

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void* data, unsigned syncMode);
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUmemcpyAttributes* attributes, CUstream stream);

/// Copies words, and adds all further arguments to each. Some of those come on the stack.
CUresult cuFutureCopy(CUdeviceptr to, CUdeviceptr from, size_t words, double a, int b, int c, int d,
                      int e, float f, int g, int h);
/// A later version of a function that has a hook.
CUresult cuMemcpyDtoD_v9(CUdeviceptr to, CUdeviceptr from, size_t bytes);
/// A later version of a harmless function, which has learnt to copy.
CUresult cuMemPrefetchAsync_v9(CUdeviceptr to, CUdeviceptr from, size_t bytes);
}
// NOLINTEND(readability-identifier-naming, readability-redundant-declaration)
#pragma GCC visibility pop
