// Serves the program's device allocations from the heap.
#include "intercept/cuda/interceptor.h"
#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

// Pools that are not plain memory of the device that is current when they are made.
std::set<CUmemoryPool>& specialPools() {
  static auto* pools = new std::set<CUmemoryPool>;
  return *pools;
}

// False where the driver should answer instead, with its own error if there is one.
bool allocateInHeap(Interceptor& state, const std::shared_ptr<ContextEntry>& context,
                    CUdeviceptr* address, size_t size) {
  // A program that frees in stream order and never waits could otherwise fill the device.
  constexpr size_t kMostRetiredBytes = size_t{1} << 30;
  if (!context || !address || size == 0) return false;
  const Run& run = context->protector->run();
  const bool neverMirrors =
      protectsNothing(run.options) && !run.faultToPlant.spec && !run.options.guardAll;
  if (neverMirrors || !state.memory.heap()) return false;
  if (state.openCaptures == 0 && context->reclaim() > kMostRetiredBytes) context->awaitIdle();
  const CudaDevice& device = *context->device;
  for (const bool lastTry : {false, true}) {
    try {
      *address = state.memory.allocate(device.context(), device.handle(), size);
      state.noteChange();
      return true;
    } catch (const DriverError&) {
      if (!lastTry) state.dropMirrors(device.handle());
    }
  }
  return false;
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
  const Unlocked unlocked;
  return next(address, pitch, width, height, element);
}

const MemoryEntry* startingAt(const Interceptor& state, CUdeviceptr address) {
  const MemoryEntry* entry = state.memory.holding(address);
  return entry && entry->address() == address ? entry : nullptr;
}

// Like the driver's, it waits for the device, unless that would destroy a capture.
CUresult freeInHeap(Interceptor& state, CUdeviceptr address) {
  const MemoryEntry* entry = startingAt(state, address);
  if (!entry) return CUDA_ERROR_INVALID_VALUE;
  const std::shared_ptr<ContextEntry> owner = state.contexts.at(entry->context);
  const std::weak_ptr<Allocation> allocation = entry->allocation;
  owner->retire(*entry, nullptr);
  state.memory.forget(address);
  if (state.openCaptures != 0) return CUDA_SUCCESS;
  const CUresult status = owner->awaitIdle();
  // A launch in another context may still hold it.
  if (const auto held = allocation.lock()) {
    while (const auto user = held->conflictWith(Access::Write)) user->settle();
  }
  return status;
}

CUresult freeInStreamOrder(Interceptor& state, CUdeviceptr address, CUstream stream) {
  // A graph that frees it may run many times, or never.
  if (state.isCapturing(stream))
    return startingAt(state, address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  const StreamPlace place = state.streamFor(stream);
  const MemoryEntry* entry = startingAt(state, address);
  if (!entry || !place) return entry ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
  MemoryEntry freed = *entry;
  state.memory.forget(address);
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
  return state.memory.isInHeap(address) ? state.memory.holding(address) : nullptr;
}

void hookQueries(Hooks& hooks) {
  hooks.on_cuMemGetAddressRange_v2 = [](auto next, CUdeviceptr* start, size_t* size,
                                        CUdeviceptr address) {
    const Locked state;
    if (!state->memory.isInHeap(address)) return next(start, size, address);
    const MemoryEntry* entry = state->memory.holding(address);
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
  hooks.on_cuIpcGetMemHandle = [](auto next, CUipcMemHandle* handle, CUdeviceptr address) {
    if (heapEntry(*Locked(), address)) {
      processRun()->journal->addNote(
          "cudaIpcGetMemHandle does not work on memory that has a place for a mirror; only "
          "--scheme none allows it");
    }
    return next(handle, address);
  };
}

}  // namespace

void hookMemory(Hooks& hooks) {
  hooks.on_cuMemAlloc_v2 = [](auto next, CUdeviceptr* address, size_t size) {
    const Locked state;
    if (allocateInHeap(*state, state->currentContext(), address, size)) return CUDA_SUCCESS;
    const Unlocked unlocked;
    return next(address, size);
  };
  hooks.on_cuMemAllocPitch_v2 = allocatePitched;
  hooks.on_cuMemAllocAsync = [](auto next, CUdeviceptr* address, size_t size, CUstream stream) {
    const Locked state;
    const bool done =
        allocateInHeap(*state, state->streamFor(next.stream(stream)).context, address, size);
    return done ? CUDA_SUCCESS : whileUnlocked([&] { return next(address, size, stream); });
  };
  hooks.on_cuMemAllocFromPoolAsync = [](auto next, CUdeviceptr* address, size_t size,
                                        CUmemoryPool pool, CUstream stream) {
    const Locked state;
    const bool done =
        pool && !specialPools().contains(pool) &&
        allocateInHeap(*state, state->streamFor(next.stream(stream)).context, address, size);
    return done ? CUDA_SUCCESS : whileUnlocked([&] { return next(address, size, pool, stream); });
  };
  hooks.on_cuMemPoolCreate = [](auto next, CUmemoryPool* pool, const CUmemPoolProps* properties) {
    const CUresult status = next(pool, properties);
    if (status != CUDA_SUCCESS) return status;
    const Locked state;
    const std::shared_ptr<ContextEntry> context = state->currentContext();
    specialPools().erase(*pool);
    if (!context || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE || properties->maxSize != 0 ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        properties->location.id != context->device->handle()) {
      specialPools().insert(*pool);
    }
    return status;
  };
  hooks.on_cuMemFree_v2 = [](auto next, CUdeviceptr address) {
    const Locked state;
    if (state->memory.isInHeap(address)) return freeInHeap(*state, address);
    const Unlocked unlocked;
    return next(address);
  };
  hooks.on_cuMemFreeAsync = [](auto next, CUdeviceptr address, CUstream stream) {
    const Locked state;
    if (state->memory.isInHeap(address))
      return freeInStreamOrder(*state, address, next.stream(stream));
    const Unlocked unlocked;
    return next(address, stream);
  };
  hookQueries(hooks);
}

}  // namespace twofold::cuda
