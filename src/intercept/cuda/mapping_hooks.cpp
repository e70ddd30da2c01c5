// Memory that the program maps itself, as PyTorch's expandable segments do. Its addresses come from
// the heap, so that a mirror can be mapped at the usual distance. All else is the driver's.
#include "intercept/cuda/calling_library.h"
#include "intercept/cuda/program_memory.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

using Sharing = MemoryEntry::Sharing;

struct Mapping {
  size_t size = 0;
  /// Nothing unless it is memory of that device which only this mapping reaches.
  std::optional<CUdevice> device;
};

struct Physical {
  CUdevice device = 0;
  std::vector<CUdeviceptr> mappedAt;
  bool isExported = false;
};

// The interceptor's lock guards them.
struct Tables {
  std::map<CUmemGenericAllocationHandle, Physical> physical;
  std::map<CUdeviceptr, Mapping> mappings;
  /// Far from what the driver and the C library give out.
  CUdeviceptr nextHighAddress = 0x6a9d'0000'0000;
};

Tables& tables() {
  static auto* all = new Tables;
  return *all;
}

std::vector<ByteRange> mappingsIn(ByteRange addresses) {
  std::vector<ByteRange> found;
  const auto& mappings = tables().mappings;
  for (auto row = mappings.lower_bound(addresses.offset);
       row != mappings.end() && row->first < addresses.end(); ++row) {
    found.push_back({row->first, row->second.size});
  }
  return found;
}

void share(Interceptor& state, CUdeviceptr mapping) {
  const auto row = tables().mappings.find(mapping);
  if (row == tables().mappings.end()) return;
  row->second.device.reset();
  shareWithOthers(state, {mapping, row->second.size});
}

// Low addresses cannot be told from pairs of numbers, so launches that get them are not sampled.
void reserveHigher(const Interceptor& state, CUdeviceptr* address, size_t size, size_t alignment) {
  constexpr size_t kStep = size_t{1} << 32;
  CUdeviceptr& wanted = tables().nextHighAddress;
  CUdeviceptr higher = 0;
  if (state.api.cuMemAddressReserve(&higher, size, alignment, wanted, 0) != CUDA_SUCCESS) return;
  if (higher == wanted) wanted += (size / kStep + 1) * kStep;
  state.api.cuMemAddressFree(std::exchange(*address, higher), size);
}

CUresult reserve(Next<PFN_cuMemAddressReserve_v10020> next, CUdeviceptr* address, size_t size,
                 size_t alignment, CUdeviceptr wanted, unsigned long long flags) {
  // The driver judges the arguments.
  const bool isNccls = isNccl(callingLibrary());
  CUresult status = next(address, size, alignment, 0, flags);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  Heap* heap = isNccls || !usesMirrors(*processRun()) ? nullptr : state->memory.heap();
  const std::optional<CUdeviceptr> inHeap =
      heap ? heap->reserve(size, alignment, wanted) : std::nullopt;
  if (state->watch && wanted == 0 && !isNccls && !isHighAddress(*address))
    reserveHigher(*state, address, size, alignment);
  if (!inHeap && wanted == 0) return status;
  state->api.cuMemAddressFree(*address, size);
  if (!inHeap) return next(address, size, alignment, wanted, flags);
  *address = *inHeap;
  return status;
}

CUresult freeAddresses(Next<PFN_cuMemAddressFree_v10020> next, CUdeviceptr address, size_t size) {
  const Locked state;
  if (!state->memory.isInHeap(address)) return next(address, size);
  const bool isFreed =
      mappingsIn({address, size}).empty() && state->memory.heap()->release({address, size});
  return isFreed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult create(Next<PFN_cuMemCreate_v10020> next, CUmemGenericAllocationHandle* handle,
                size_t size, const CUmemAllocationProp* properties, unsigned long long flags) {
  const auto attempt = [&] { return next(handle, size, properties, flags); };
  if (!properties || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return attempt();
  const Locked state;
  const CUresult status = withRoom(*state, properties->location.id, size, attempt);
  if (status == CUDA_SUCCESS) tables().physical[*handle] = {properties->location.id};
  return status;
}

CUresult map(Next<PFN_cuMemMap_v10020> next, CUdeviceptr address, size_t size, size_t offset,
             CUmemGenericAllocationHandle handle, unsigned long long flags) {
  const Locked state;
  const bool isInHeap = state->memory.isInHeap(address);
  if (isInHeap && !state->memory.heap()->isReserved({address, size}))
    return CUDA_ERROR_INVALID_VALUE;
  const CUresult status = whileUnlocked([&] { return next(address, size, offset, handle, flags); });
  if (status != CUDA_SUCCESS) return status;
  if (!isInHeap) state->memory.noteOutside({address, size});
  const bool isFollowed = isInHeap || state->watch;
  if (isFollowed) tables().mappings[address] = {size};
  const auto known = tables().physical.find(handle);
  if (known == tables().physical.end()) return status;
  Physical& physical = known->second;
  const std::vector<CUdeviceptr> others = physical.mappedAt;
  physical.mappedAt.push_back(address);
  if (isFollowed && others.empty() && !physical.isExported)
    tables().mappings[address].device = physical.device;
  for (const CUdeviceptr other : others) share(*state, other);
  return status;
}

// A mapping can be used, and so mirrored, only from here on.
CUresult setAccess(Next<PFN_cuMemSetAccess_v10020> next, CUdeviceptr address, size_t size,
                   const CUmemAccessDesc* grants, size_t count) {
  const Locked state;
  for (const ByteRange& mapping : grants ? mappingsIn({address, size}) : std::vector<ByteRange>()) {
    const std::optional<CUdevice> device = tables().mappings[mapping.offset].device;
    const auto isOwn = [&](const CUmemAccessDesc& grant) {
      return grant.location.type == CU_MEM_LOCATION_TYPE_DEVICE && grant.location.id == device &&
             grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    };
    if (!std::all_of(grants, grants + count, isOwn)) share(*state, mapping.offset);
  }
  const CUresult status = whileUnlocked([&] { return next(address, size, grants, count); });
  if (status != CUDA_SUCCESS || count == 0) return status;
  for (const ByteRange& mapping : mappingsIn({address, size})) {
    if (state->memory.holding(mapping.offset)) continue;
    const std::optional<CUdevice> device = tables().mappings[mapping.offset].device;
    if (state->watch) {
      if (device) state->watch->noteMapped(mapping, *device);
      continue;
    }
    noteAdded(*state, state->memory.addMapping(device.value_or(grants->location.id), mapping,
                                               device ? Sharing::None : Sharing::WithOthers));
  }
  return status;
}

CUresult unmap(Next<PFN_cuMemUnmap_v10020> next, CUdeviceptr address, size_t size) {
  const Locked state;
  if (state->watch) state->watch->forget({address, size});
  for (const ByteRange& mapping : mappingsIn({address, size})) {
    if (const MemoryEntry* entry = state->memory.holding(mapping.offset)) forget(*state, *entry);
    tables().mappings.erase(mapping.offset);
  }
  for (auto& [handle, physical] : tables().physical) {
    std::erase_if(physical.mappedAt, [&](CUdeviceptr at) { return at - address < size; });
  }
  return whileUnlocked([&] { return next(address, size); });
}

}  // namespace

void hookMappings(Hooks& hooks) {
  hooks.on_cuMemAddressReserve = reserve;
  hooks.on_cuMemAddressFree = freeAddresses;
  hooks.on_cuMemCreate = create;
  hooks.on_cuMemMap = map;
  hooks.on_cuMemSetAccess = setAccess;
  hooks.on_cuMemUnmap = unmap;
  hooks.on_cuMemRelease = [](auto next, CUmemGenericAllocationHandle handle) {
    if (const Locked state; true) tables().physical.erase(handle);
    return next(handle);
  };
  hooks.on_cuMemExportToShareableHandle = [](auto next, void* exported,
                                             CUmemGenericAllocationHandle handle, auto... kind) {
    if (const Locked state; tables().physical.contains(handle)) {
      Physical& physical = tables().physical.at(handle);
      physical.isExported = true;
      for (const CUdeviceptr mapping : std::vector(physical.mappedAt)) share(*state, mapping);
    }
    return next(exported, handle, kind...);
  };
  // The handle may be exported or mapped again, but most callers only ask what the memory is.
  hooks.on_cuMemRetainAllocationHandle = [](auto next, CUmemGenericAllocationHandle* handle,
                                            void* pointer) {
    const auto address = reinterpret_cast<CUdeviceptr>(pointer);
    const Locked state;
    const MemoryEntry* entry =
        state->memory.isInHeap(address) ? state->memory.holding(address) : nullptr;
    // As for the driver's own allocations.
    if (entry && !entry->isMapping) return CUDA_ERROR_INVALID_VALUE;
    const CUresult status = next(handle, pointer);
    if (entry && status == CUDA_SUCCESS)
      tables().physical.try_emplace(*handle, Physical{entry->device, {entry->address()}});
    return status;
  };
}

}  // namespace twofold::cuda
