// The deprecated ways to launch a kernel.
#include <span>

#include "cuda/fake_driver/driver.h"

using namespace fake;

CUresult cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  return call([&] {
    require(x > 0 && y > 0 && z > 0);
    driver().functions[function].block = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                                          static_cast<uint32_t>(z)};
  });
}

CUresult cuParamSetSize(CUfunction function, unsigned bytes) {
  return call([&] { driver().functions[function].arguments.resize(bytes); });
}

CUresult cuParamSetv(CUfunction function, int offset, void* value, unsigned bytes) {
  return call([&] {
    require(offset >= 0);
    std::string& arguments = driver().functions[function].arguments;
    arguments.resize(std::max<size_t>(arguments.size(), offset + bytes));
    arguments.replace(offset, bytes, &at(static_cast<const char*>(value)), bytes);
  });
}

CUresult cuLaunchGridAsync(CUfunction handle, int width, int height, CUstream stream) {
  return call([&] {
    require(width > 0 && height > 0);
    CUfunc_st& function = driver().functions[handle];
    size_t bytes = function.arguments.size();
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, function.arguments.data(),
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    const auto [x, y, z] = function.block;
    submit(stream, KernelWork({handle, static_cast<unsigned>(width), static_cast<unsigned>(height),
                               1, x, y, z, 0, nullptr, extra},
                              streamOf(stream).context));
  });
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return cuLaunchGridAsync(function, width, height, nullptr);
}

CUresult cuLaunch(CUfunction function) { return cuLaunchGrid(function, 1, 1); }

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS* parts, unsigned count, unsigned) {
  return call([&] {
    for (const CUDA_LAUNCH_PARAMS& part : std::span(&at(parts), count)) {
      require(driver().streams.contains(part.hStream));
      submit(part.hStream,
             KernelWork({part.function, part.gridDimX, part.gridDimY, part.gridDimZ, part.blockDimX,
                         part.blockDimY, part.blockDimZ, part.sharedMemBytes, part.kernelParams},
                        part.hStream->context));
    }
  });
}
