// What lies behind the handles of the program's texture and surface objects. The interceptor's lock
// guards it.
#pragma once

#include <cstdint>
#include <vector>

#include <cuda.h>

namespace twofold::cuda {

enum class ObjectKind : uint8_t { Texture, Surface };

/// One of the two is set.
struct TextureMemory {
  CUdeviceptr linear = 0;
  const void* array = nullptr;
};

void noteObject(CUcontext context, ObjectKind kind, uint64_t handle,
                const CUDA_RESOURCE_DESC& resource);
void forgetObject(CUcontext context, ObjectKind kind, uint64_t handle);
/// A texture and a surface can have the same handle.
std::vector<TextureMemory> memoryBehind(CUcontext context, uint64_t handle);

}  // namespace twofold::cuda
