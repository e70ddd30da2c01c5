// Memory behind textures and surfaces.
#include "cuda/client/client.h"

namespace client {
namespace {

CUtexObject textureOver(CUdeviceptr address) {
  CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_LINEAR};
  resource.res.linear = {address, CU_AD_FORMAT_UNSIGNED_INT32, 1, kBytes};
  const CUDA_TEXTURE_DESC reading{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject texture = 0;
  ok(exported<decltype(&cuTexObjectCreate)>("cuTexObjectCreate")(&texture, &resource, &reading,
                                                                 nullptr));
  return texture;
}

CUsurfObject newSurface() {
  const CUDA_ARRAY3D_DESCRIPTOR shape{.Width = kCount,
                                      .Format = CU_AD_FORMAT_UNSIGNED_INT32,
                                      .NumChannels = 1,
                                      .Flags = CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_ARRAY};
  ok(exported<decltype(&cuArray3DCreate)>("cuArray3DCreate_v2")(&resource.res.array.hArray,
                                                                &shape));
  CUsurfObject surface = 0;
  ok(exported<decltype(&cuSurfObjectCreate)>("cuSurfObjectCreate")(&surface, &resource));
  return surface;
}

CUmodule loadKernels() { return loadModule(contentsOf(builtPath("textures.ptx")).c_str()); }

/// Two buffers take turns, and then one is read through the texture over it while it is written.
void textures(Client& client) {
  CUfunction kernel = functionIn(loadKernels(), "fromTexture");
  Tracked data = track();
  const CUdeviceptr other = allocate(kBytes);
  const CUtexObject overData = textureOver(data.address);
  const CUtexObject overOther = textureOver(other);
  client.advance(data);
  launch(kernel, {}, overData, other);
  launch(kernel, {}, overOther, data.address);
  for (int step = 0; step < 2; ++step) advanceOnHost(data.expected);
  client.advance(data);
  verify(data);
  launch(kernel, {.blocks = 1}, overOther, other);
  ok(cu.CtxSynchronize());
}

/// The third launch reads and writes one array.
void surfaces(Client&) {
  CUmodule module = loadKernels();
  Tracked data = track();
  const CUsurfObject first = newSurface();
  const CUsurfObject second = newSurface();
  launch(functionIn(module, "toSurface"), {}, data.address, first);
  launch(functionIn(module, "betweenSurfaces"), {}, first, second);
  launch(functionIn(module, "betweenSurfaces"), {}, second, second);
  launch(functionIn(module, "fromSurface"), {}, second, data.address);
  for (int step = 0; step < 4; ++step) advanceOnHost(data.expected);
  verify(data);
}

}  // namespace

Scenarios textureScenarios() { return {{"Textures", textures}, {"Surfaces", surfaces}}; }

}  // namespace client
