// Serves the program's device allocations from the heap.
#include "intercept/cuda/calling_library.h"
#include "intercept/cuda/graph_memory.h"
#include "intercept/cuda/program_memory.h"
#include "intercept/cuda/watch.h"
#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

// The device of each pool that the program made of plain device memory.
std::map<CUmemoryPool, CUdevice>& plainPools() {
  static auto* pools = new std::map<CUmemoryPool, CUdevice>;
  return *pools;
}

// Nothing for a pool whose memory only the driver can give.
std::optional<CUdevice> deviceOf(const Api& api, CUmemoryPool pool) {
  if (const auto made = plainPools().find(pool); made != plainPools().end()) return made->second;
  int devices = 0;
  api.cuDeviceGetCount(&devices);
  for (CUdevice device = 0; device < devices; ++device) {
    CUmemoryPool given = nullptr;
    if (api.cuDeviceGetDefaultMemPool(&given, device) == CUDA_SUCCESS && given == pool)
      return device;
  }
  return std::nullopt;
}

enum class Lifetime : uint8_t { Context, Process };

// False where the driver should answer instead, with its own error if there is one.
bool allocateInHeap(Interceptor& state, const std::shared_ptr<ContextEntry>& context,
                    CUdeviceptr* address, size_t size, Lifetime lifetime = Lifetime::Context) {
  // A program that frees in stream order and never waits could otherwise fill the device.
  constexpr size_t kMostRetiredBytes = size_t{1} << 30;
  if (!context || !address || size == 0) return false;
  if (!usesMirrors(context->protector->run()) || !state.memory.heap()) return false;
  if (state.openCaptures == 0 && context->reclaim() > kMostRetiredBytes) context->awaitIdle();
  const CudaDevice& device = *context->device;
  for (const size_t room : {size, SIZE_MAX, size_t{0}}) {
    try {
      const MemoryEntry& entry = state.memory.allocate(
          lifetime == Lifetime::Context ? device.context() : nullptr, device.handle(), size);
      *address = entry.address();
      noteAdded(state, entry);
      return true;
    } catch (const DriverError&) {
      if (room != 0) makeRoom(state, device.handle(), room);
    }
  }
  return false;
}

// Samples may copy it if it is plain memory of that context.
CUresult allocateOutside(Interceptor& state, const std::shared_ptr<ContextEntry>& context,
                         bool isPlain, const CUdeviceptr* address, size_t size,
                         const std::function<CUresult()>& allocate) {
  const CUresult status = context && state.watch
                              ? withRoom(state, context->device->handle(), size, allocate)
                              : whileUnlocked(allocate);
  if (status != CUDA_SUCCESS || size == 0) return status;
  state.memory.noteOutside({*address, size});
  if (context && state.watch && isPlain)
    state.watch->noteAllocated({*address, size}, context->device->handle(),
                               context->device->context());
  return status;
}

CUresult allocate(Next<PFN_cuMemAlloc_v3020> next, CUdeviceptr* address, size_t size) {
  // Its peers and its network cards write its buffers unseen.
  const bool isNccls = isNccl(callingLibrary());
  const Locked state;
  const std::shared_ptr<ContextEntry> context = state->currentContext();
  if (!isNccls && allocateInHeap(*state, context, address, size)) return CUDA_SUCCESS;
  return allocateOutside(*state, context, !isNccls, address, size,
                         [&] { return next(address, size); });
}

// Without a pool, from the one that is current for the stream's device.
CUresult allocatePooled(CUdeviceptr* address, size_t size, std::optional<CUmemoryPool> pool,
                        CUstream stream, const std::function<CUresult()>& ofDriver) {
  const bool isNccls = isNccl(callingLibrary());
  const Locked state;
  const bool isCaptured = state->isCapturing(stream);
  const std::shared_ptr<ContextEntry> context =
      isCaptured ? state->currentContext() : state->streamFor(stream).context;
  bool isPlain = false;
  if (context && address && !isNccls) {
    const CUdevice device = context->device->handle();
    if (!pool) state->api.cuDeviceGetMemPool(&pool.emplace(), device);
    isPlain = deviceOf(state->api, *pool) == device;
    if (isPlain && !isCaptured && allocateInHeap(*state, context, address, size, Lifetime::Process))
      return CUDA_SUCCESS;
    if (const auto inGraph =
            isPlain && isCaptured ? allocateInCapture(*state, stream, size) : std::nullopt) {
      *address = *inGraph;
      return CUDA_SUCCESS;
    }
  }
  return allocateOutside(*state, context, isPlain && !isCaptured, address, size, ofDriver);
}

// The heap does not tell pools apart, so the grant holds for all memory of the pool's device.
CUresult setPoolAccess(Next<PFN_cuMemPoolSetAccess_v11020> next, CUmemoryPool pool,
                       const CUmemAccessDesc* grants, size_t count) try {
  const CUresult status = next(pool, grants, count);
  const Locked state;
  const std::optional<CUdevice> owner = deviceOf(state->api, pool);
  if (status != CUDA_SUCCESS || !owner || !usesMirrors(*processRun()) || !state->memory.heap())
    return status;
  state->noteChange();
  for (const CUmemAccessDesc& grant : std::span(grants, count)) {
    if (grant.location.type == CU_MEM_LOCATION_TYPE_DEVICE && grant.location.id != *owner &&
        grant.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
      state->memory.heap()->allowPeerAccess(*owner, grant.location.id);
    }
  }
  return status;
} catch (const DriverError&) {
  return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

CUresult allocatePitched(Next<PFN_cuMemAllocPitch_v3020> next, CUdeviceptr* address, size_t* pitch,
                         size_t width, size_t height, unsigned element) {
  const Locked state;
  const std::shared_ptr<ContextEntry> context = state->currentContext();
  if (context && pitch && (element == 4 || element == 8 || element == 16)) {
    // What the driver rounds rows to.
    const auto step =
        std::max<size_t>(context->device->attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT), 512);
    const size_t row = divideRoundingUp(width, step) * step;
    size_t size = 0;
    if (!__builtin_mul_overflow(row, height, &size) &&
        allocateInHeap(*state, context, address, size)) {
      *pitch = row;
      return CUDA_SUCCESS;
    }
  }
  const CUresult status = allocateOutside(*state, context, false, address, width * height, [&] {
    return next(address, pitch, width, height, element);
  });
  if (status != CUDA_SUCCESS) return status;
  noteOutsideAround(*state, *address);
  if (context && state->watch) {
    state->watch->noteAllocated({*address, *pitch * height}, context->device->handle(),
                                context->device->context());
  }
  return status;
}

const MemoryEntry* startingAt(const Interceptor& state, CUdeviceptr address) {
  const MemoryEntry* entry = state.memory.holding(address);
  return entry && !entry->isMapping && entry->address() == address ? entry : nullptr;
}

// Like the driver's, it waits for the device, unless that would destroy a capture.
CUresult freeInHeap(Interceptor& state, CUdeviceptr address) {
  const MemoryEntry* entry = startingAt(state, address);
  if (!entry) return CUDA_ERROR_INVALID_VALUE;
  if (belongsToGraph(address)) return CUDA_SUCCESS;
  std::optional<MemoryEntry> freed = *entry;
  const std::weak_ptr<Allocation> allocation = freed->allocation;
  const std::shared_ptr<ContextEntry> owner =
      state.contextFor(freed->context ? freed->context : primaryContext(state.api, freed->device));
  forget(state, *freed);
  // Work on the unchanged route may use the memory of other contexts too.
  if (const auto route = state.routes.on(freed->device); route && (!owner || !owner->isPrimary))
    route->synchronize();
  const std::shared_ptr<ContextEntry> waiter = owner ? owner : state.currentContext();
  if (!waiter) return CUDA_SUCCESS;
  waiter->retire(*std::exchange(freed, std::nullopt), nullptr);
  if (state.openCaptures != 0) return CUDA_SUCCESS;
  const CUresult status = waiter->awaitIdle();
  // A launch in another context may still hold it.
  if (const auto held = allocation.lock()) {
    while (const auto user = held->conflictWith(Access::Write)) user->settle();
  }
  return status;
}

CUresult freeInStreamOrder(Interceptor& state, CUdeviceptr address, CUstream stream) {
  // A graph that frees it may run many times, or never.
  if (state.isCapturing(stream)) {
    freeInCapture(state, stream, address);
    return startingAt(state, address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
  if (belongsToGraph(address)) return CUDA_SUCCESS;
  const StreamPlace place = state.streamFor(stream);
  const MemoryEntry* entry = startingAt(state, address);
  if (!entry || !place) return entry ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
  MemoryEntry freed = *entry;
  forget(state, freed);
  state.join(place);
  try {
    place.context->retire(freed, place.stream->queue().watchEnd());
  } catch (const DriverError&) {
    place.context->retire(std::move(freed), nullptr);
    return whileUnlocked([&] { return state.api.cuStreamSynchronize(stream); });
  }
  return CUDA_SUCCESS;
}

// The driver would describe the block that an allocation lies in, and name no context.
void correctAttribute(const MemoryEntry& entry, CUpointer_attribute attribute, void* value) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *static_cast<CUcontext*>(value) = entry.context; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *static_cast<CUdeviceptr*>(value) = entry.address();
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *static_cast<size_t*>(value) = entry.allocation->size();
      break;
    default: break;
  }
}

const MemoryEntry* heapEntry(const Interceptor& state, CUdeviceptr address) {
  const MemoryEntry* entry =
      state.memory.isInHeap(address) ? state.memory.holding(address) : nullptr;
  return entry && !entry->isMapping ? entry : nullptr;
}

void hookQueries(Hooks& hooks) {
  // Libraries choose their algorithms by it, and scratch is given back when it is needed.
  hooks.on_cuMemGetInfo_v2 = [](auto next, size_t* free, size_t* total) {
    const CUresult status = next(free, total);
    const Locked state;
    CUdevice device = 0;
    if (status == CUDA_SUCCESS && free && state->watch &&
        state->api.cuCtxGetDevice(&device) == CUDA_SUCCESS) {
      *free += state->watch->scratchBytesOn(device);
    }
    return status;
  };
  hooks.on_cuMemGetAddressRange_v2 = [](auto next, CUdeviceptr* start, size_t* size,
                                        CUdeviceptr address) {
    const Locked state;
    const MemoryEntry* entry = state->memory.holding(address);
    if (!state->memory.isInHeap(address) || (entry && entry->isMapping))
      return next(start, size, address);
    if (!entry) return CUDA_ERROR_NOT_FOUND;
    if (start) *start = entry->address();
    if (size) *size = entry->allocation->size();
    return CUDA_SUCCESS;
  };
  hooks.on_cuPointerGetAttribute = [](auto next, void* value, CUpointer_attribute attribute,
                                      CUdeviceptr address) {
    const CUresult status = next(value, attribute, address);
    const Locked state;
    const MemoryEntry* entry = heapEntry(*state, address);
    if (entry && status == CUDA_SUCCESS) correctAttribute(*entry, attribute, value);
    return status;
  };
  hooks.on_cuPointerGetAttributes = [](auto next, unsigned count, CUpointer_attribute* attributes,
                                       void** values, CUdeviceptr address) {
    const CUresult status = next(count, attributes, values, address);
    const Locked state;
    const MemoryEntry* entry = status == CUDA_SUCCESS ? heapEntry(*state, address) : nullptr;
    for (unsigned index = 0; entry && index < count; ++index)
      correctAttribute(*entry, attributes[index], values[index]);
    return status;
  };
}

}  // namespace

void hookMemory(Hooks& hooks) {
  hooks.on_cuMemAlloc_v2 = allocate;
  hooks.on_cuMemAllocPitch_v2 = allocatePitched;
  hooks.on_cuMemAllocAsync = [](auto next, CUdeviceptr* address, size_t size, CUstream stream) {
    return allocatePooled(address, size, std::nullopt, next.stream(stream),
                          [&] { return next(address, size, stream); });
  };
  hooks.on_cuMemAllocFromPoolAsync = [](auto next, CUdeviceptr* address, size_t size,
                                        CUmemoryPool pool, CUstream stream) {
    return allocatePooled(address, size, pool, next.stream(stream),
                          [&] { return next(address, size, pool, stream); });
  };
  hooks.on_cuMemPoolCreate = [](auto next, CUmemoryPool* pool, const CUmemPoolProps* properties) {
    const CUresult status = next(pool, properties);
    if (status != CUDA_SUCCESS) return status;
    const Locked state;
    plainPools().erase(*pool);
    if (properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
        properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE && properties->maxSize == 0 &&
        properties->usage == 0 && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
      plainPools()[*pool] = properties->location.id;
    }
    return status;
  };
  hooks.on_cuMemPoolSetAccess = setPoolAccess;
  hooks.on_cuMemFree_v2 = [](auto next, CUdeviceptr address) {
    const Locked state;
    if (state->memory.isInHeap(address)) return freeInHeap(*state, address);
    if (state->watch) state->watch->forget({address, 1});
    const Unlocked unlocked;
    return next(address);
  };
  hooks.on_cuMemFreeAsync = [](auto next, CUdeviceptr address, CUstream stream) {
    const Locked state;
    if (state->memory.isInHeap(address))
      return freeInStreamOrder(*state, address, next.stream(stream));
    const StreamPlace place = state->streamFor(next.stream(stream));
    state->join(place);
    if (state->watch) state->watch->forget({address, 1}, place ? next.stream(stream) : nullptr);
    const Unlocked unlocked;
    return next(address, stream);
  };
  hookQueries(hooks);
}

}  // namespace twofold::cuda
