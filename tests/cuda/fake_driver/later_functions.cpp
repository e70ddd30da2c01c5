#include "cuda/fake_driver/later_functions.h"

#include <cstdint>
#include <vector>

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void* data, unsigned) {
  return cuLaunchHostFunc(stream, function, data);
}

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUmemcpyAttributes*, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}

CUresult cuFutureCopy(CUdeviceptr to, CUdeviceptr from, size_t words, double a, int b, int c, int d,
                      int e, float f, int g, int h) {
  std::vector<uint32_t> values(words);
  const size_t bytes = words * sizeof(uint32_t);
  const CUresult status = cuMemcpyDtoH(values.data(), from, bytes);
  if (status != CUDA_SUCCESS) return status;
  for (uint32_t& value : values) value += static_cast<int>(a + f) + b + c + d + e + g + h;
  return cuMemcpyHtoD(to, values.data(), bytes);
}

CUresult cuMemcpyDtoD_v9(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyDtoD(to, from, bytes);
}

CUresult cuMemPrefetchAsync_v9(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpy(to, from, bytes);
}
