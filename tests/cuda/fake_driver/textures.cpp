// Arrays, textures and surfaces of one dimension, with one word in each element. An object's handle
// is the complement of its memory's address, which the interpreter undoes.
#include "cuda/fake_driver/driver.h"

using namespace fake;

struct CUarray_st {
  uint64_t address;
};

namespace {

auto& arrays() {
  static auto* const instance = new Handles<CUarray_st>;
  return *instance;
}

uint64_t handleFor(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) return ~resource.res.linear.devPtr;
  require(resource.resType == CU_RESOURCE_TYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
  return ~arrays()[resource.res.array.hArray].address;
}

}  // namespace

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return call([&] {
    require(at(shape).Height == 0 && shape->NumChannels == 1 &&
                shape->Format == CU_AD_FORMAT_UNSIGNED_INT32,
            CUDA_ERROR_NOT_SUPPORTED);
    const CUctx_st& context = currentContext();
    at(array) = arrays().create(driver().memory.allocate(
        shape->Width * sizeof(uint32_t), MemoryKind::Variable, context.owner, context.device));
  });
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC*, const CUDA_RESOURCE_VIEW_DESC*) {
  return call([&] { at(texture) = handleFor(at(resource)); });
}

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* resource) {
  return call([&] { at(surface) = handleFor(at(resource)); });
}
