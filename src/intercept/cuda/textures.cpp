#include "intercept/cuda/textures.h"

#include <map>
#include <tuple>

namespace twofold::cuda {

namespace {

// Never destroyed: programs call the driver from their exit handlers.
auto& objects() {
  static auto* all = new std::map<std::tuple<CUcontext, ObjectKind, uint64_t>, TextureMemory>;
  return *all;
}

TextureMemory memoryOf(const CUDA_RESOURCE_DESC& resource) {
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_LINEAR: return {.linear = resource.res.linear.devPtr};
    case CU_RESOURCE_TYPE_PITCH2D: return {.linear = resource.res.pitch2D.devPtr};
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY: return {.array = resource.res.mipmap.hMipmappedArray};
    default: return {.array = resource.res.array.hArray};
  }
}

}  // namespace

void noteObject(CUcontext context, ObjectKind kind, uint64_t handle,
                const CUDA_RESOURCE_DESC& resource) {
  objects()[{context, kind, handle}] = memoryOf(resource);
}

void forgetObject(CUcontext context, ObjectKind kind, uint64_t handle) {
  objects().erase({context, kind, handle});
}

std::vector<TextureMemory> memoryBehind(CUcontext context, uint64_t handle) {
  std::vector<TextureMemory> found;
  for (const ObjectKind kind : {ObjectKind::Texture, ObjectKind::Surface}) {
    if (const auto row = objects().find({context, kind, handle}); row != objects().end())
      found.push_back(row->second);
  }
  return found;
}

}  // namespace twofold::cuda
