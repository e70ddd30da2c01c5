// The calls that let kernels reach memory which has no mirror: the host's, managed and imported
// memory, and textures. An unchanged kernel that gets any of it must run once.
#include "intercept/cuda/program_memory.h"
#include "intercept/cuda/textures.h"

namespace twofold::cuda {
namespace {

CUdeviceptr addressOf(CUdeviceptr address) { return address; }
CUdeviceptr addressOf(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

constexpr auto kAllocate = [](auto next, auto* address, size_t size, auto... flags) {
  const CUresult status = next(address, size, flags...);
  if (status == CUDA_SUCCESS) Locked()->memory.noteOutside({addressOf(*address), size});
  return status;
};

constexpr auto kRegister = [](auto next, void* host, size_t size, unsigned flags) {
  const CUresult status = next(host, size, flags);
  if (status == CUDA_SUCCESS) Locked()->memory.noteOutside({addressOf(host), size});
  return status;
};

// For calls that do not say how large the memory is.
constexpr auto kGiveAddress = [](auto next, CUdeviceptr* address, auto... rest) {
  const CUresult status = next(address, rest...);
  if (status == CUDA_SUCCESS && address) noteOutsideAround(*Locked(), *address);
  return status;
};

// How much it needs is not known, so mirrors go in two steps.
constexpr auto kCreateArray = [](auto next, auto... arguments) {
  constexpr size_t kFirstRoom = size_t{256} << 20;
  const Locked state;
  const std::shared_ptr<ContextEntry> context = state->currentContext();
  const auto create = [&] { return next(arguments...); };
  return context ? withRoom(*state, context->device->handle(), kFirstRoom, create) : create();
};

void noteTexture(uint64_t handle, bool exists) {
  const Locked state;
  if (exists) {
    state->routes.textures.insert(handle);
  } else if (const auto use = state->routes.textures.find(handle);
             use != state->routes.textures.end()) {
    state->routes.textures.erase(use);
  }
  for (const auto& route : state->routes.all()) route->noteChange();
}

CUcontext currentContext() {
  CUcontext context = nullptr;
  Interceptor::driver().cuCtxGetCurrent(&context);
  return context;
}

template <ObjectKind kKind>
constexpr auto kCreateObject =
    [](auto next, auto* handle, const CUDA_RESOURCE_DESC* resource, auto... description) {
      const CUresult status = next(handle, resource, description...);
      if (status != CUDA_SUCCESS) return status;
      noteTexture(*handle, true);
      const Locked state;
      noteObject(currentContext(), kKind, *handle, *resource);
      return status;
    };

template <ObjectKind kKind>
constexpr auto kDestroyObject = [](auto next, auto handle) {
  {
    // First, since another thread may get its handle as soon as the driver is done.
    const Locked state;
    forgetObject(currentContext(), kKind, handle);
  }
  const CUresult status = next(handle);
  if (status == CUDA_SUCCESS) noteTexture(handle, false);
  return status;
};

// A reference lasts as long as its module, and no launch names it.
constexpr auto kGetReference = [](auto next, auto* reference, CUmodule module, const char* name) {
  const CUresult status = next(reference, module, name);
  if (status == CUDA_SUCCESS) noteTexture(addressOf(*reference), true);
  return status;
};

}  // namespace

void noteOutsideAround(Interceptor& state, CUdeviceptr address) {
  ByteRange range{address, 1};
  CUdeviceptr start = 0;
  size_t size = 0;
  if (state.api.cuMemGetAddressRange(&start, &size, address) == CUDA_SUCCESS) range = {start, size};
  state.memory.noteOutside(range);
}

void hookOutsideMemory(Hooks& hooks) {
  hooks.on_cuMemAllocHost_v2 = kAllocate;
  hooks.on_cuMemHostAlloc = kAllocate;
  hooks.on_cuMemAllocManaged = kAllocate;
  hooks.on_cuMemHostRegister = kRegister;
  hooks.on_cuMemHostRegister_v2 = kRegister;
  hooks.on_cuMemHostGetDevicePointer_v2 = kGiveAddress;
  hooks.on_cuMemPoolImportPointer = kGiveAddress;
  hooks.on_cuExternalMemoryGetMappedBuffer = kGiveAddress;
  hooks.on_cuGraphicsResourceGetMappedPointer_v2 = kGiveAddress;
  hooks.on_cuLibraryGetManaged = kGiveAddress;
  hooks.on_cuArrayCreate_v2 = kCreateArray;
  hooks.on_cuArray3DCreate_v2 = kCreateArray;
  hooks.on_cuMipmappedArrayCreate = kCreateArray;
  hooks.on_cuTexObjectCreate = kCreateObject<ObjectKind::Texture>;
  hooks.on_cuSurfObjectCreate = kCreateObject<ObjectKind::Surface>;
  hooks.on_cuTexObjectDestroy = kDestroyObject<ObjectKind::Texture>;
  hooks.on_cuSurfObjectDestroy = kDestroyObject<ObjectKind::Surface>;
  hooks.on_cuModuleGetTexRef = kGetReference;
  hooks.on_cuModuleGetSurfRef = kGetReference;
}

}  // namespace twofold::cuda
