#include "intercept/cuda/program_memory.h"

#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

using Sharing = MemoryEntry::Sharing;

// What the program has promised not to write. The interceptor's lock guards it.
RangeSet& promised() {
  static auto* all = new RangeSet;
  return *all;
}

std::vector<MemoryEntry> unsharedIn(const Interceptor& state, ByteRange addresses) {
  std::vector<MemoryEntry> entries;
  for (const MemoryEntry* entry : state.memory.entriesIn(addresses)) {
    if (!entry->module && entry->sharing == Sharing::None) entries.push_back(*entry);
  }
  return entries;
}

void settleUsersOf(const Allocation& allocation) {
  while (const auto user = allocation.conflictWith(Access::Write)) user->settle();
}

// Says whether the mirror is gone.
bool takeMirrorAway(Interceptor& state, const MemoryEntry& entry, Sharing sharing) {
  const std::shared_ptr<UnchangedRoute> route = state.routes.on(entry.device);
  if (route) route->withdraw(entry);
  settleUsersOf(*entry.allocation);
  if (!state.memory.holding(entry.address())) return false;
  const bool isInUse = route && route->mayUseMirror();
  state.memory.setSharing(entry.address(), isInUse ? Sharing::WithOthers : sharing);
  if (!isInUse) Mirrors::drop(*entry.allocation);
  return !isInUse;
}

}  // namespace

bool usesMirrors(const Run& run) {
  return !run.watch && (Routes::areUsedBy(run) || run.faultToPlant.spec || run.options.guardAll);
}

void noteAdded(Interceptor& state, const MemoryEntry& entry) {
  state.noteChange();
  if (const auto route = state.routes.on(entry.device)) route->add(entry);
}

void forget(Interceptor& state, const MemoryEntry& entry) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the next line ends the original
  const MemoryEntry kept = entry;
  state.memory.forget(kept.address());
  promised().remove(kept.addresses());
  if (const auto route = state.routes.on(kept.device)) route->remove(kept);
  if (kept.isMapping) settleUsersOf(*kept.allocation);
}

void makeRoom(Interceptor& state, CUdevice device, size_t bytes) {
  if (state.watch) state.watch->giveScratchBack(device);
  for (const auto& [handle, context] : std::map(state.contexts)) {
    if (context->device->handle() != device || state.openCaptures != 0) continue;
    context->settle();
    context->protector->mirrors().dropLogs();
    if (context->reclaim() != 0) context->awaitIdle();
  }
  if (const auto route = state.routes.on(device)) {
    route->makeRoom(bytes);
  } else {
    for (const auto& [address, entry] : state.memory.entries()) {
      if (entry.device == device) Mirrors::drop(*entry.allocation);
    }
  }
  for (const auto& [handle, context] : std::map(state.contexts)) {
    if (context->device->handle() == device && state.openCaptures == 0)
      context->device->releaseUnused(0);
  }
}

CUresult withRoom(Interceptor& state, CUdevice device, size_t bytes,
                  const std::function<CUresult()>& allocate) {
  CUresult status = whileUnlocked(allocate);
  for (const size_t wanted : {bytes, SIZE_MAX}) {
    if (status != CUDA_ERROR_OUT_OF_MEMORY) break;
    makeRoom(state, device, wanted);
    status = whileUnlocked(allocate);
  }
  if (state.watch && status == CUDA_SUCCESS) state.watch->leaveRoom(device, bytes);
  return status;
}

void shareWithOthers(Interceptor& state, ByteRange addresses) {
  if (state.watch) state.watch->forget(addresses);
  for (const MemoryEntry& entry : unsharedIn(state, addresses))
    takeMirrorAway(state, entry, Sharing::WithOthers);
}

// Only whole pages can be made read-only, and only whole allocations mapped twice.
size_t shareBetweenReplicas(Interceptor& state, ByteRange addresses) {
  const std::shared_ptr<ContextEntry> context = state.currentContext();
  const std::shared_ptr<UnchangedRoute> route =
      context && state.openCaptures == 0 ? state.routes.open(context) : nullptr;
  size_t bytes = 0;
  for (const MemoryEntry& entry :
       route ? unsharedIn(state, addresses) : std::vector<MemoryEntry>()) {
    const size_t begin = std::max(addresses.offset, entry.addresses().offset);
    promised().add({begin, std::min(addresses.end(), entry.addresses().end()) - begin});
    Heap& heap = *state.memory.heap();
    if (entry.isMapping || entry.device != context->device->handle() ||
        !promised().contains(entry.addresses()) || !heap.isAlone(entry.address()) ||
        context->awaitIdle() != CUDA_SUCCESS ||
        !takeMirrorAway(state, entry, Sharing::BetweenReplicas)) {
      continue;
    }
    entry.allocation->setMirror(heap.mirrorAsItself(entry.address()));
    route->noteSharedByReplicas(entry);
    bytes += entry.allocation->size();
  }
  return bytes;
}

}  // namespace twofold::cuda
