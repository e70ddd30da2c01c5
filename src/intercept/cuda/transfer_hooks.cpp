// Copies and fills: none may pass on unchecked data, or leave a mirror wrongly fresh.
#include <cstring>

#include "device/cuda/queue.h"
#include "intercept/cuda/interceptor.h"
#include "intercept/cuda/transfer.h"
#include "intercept/cuda/watch.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

CUdeviceptr addressOf(CUdeviceptr address) { return address; }
CUdeviceptr addressOf(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

// One end of a copy of rows or planes.
struct Side {
  CUmemorytype type;
  CUdeviceptr device;
  const void* host;
  size_t x, y, z, pitch, planeRows;

  Box touched(size_t width, size_t rows, size_t planes) const {
    if (type == CU_MEMORYTYPE_ARRAY) return {};
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? addressOf(host) : device;
    return {base + (z * planeRows + y) * pitch + x, width, rows, pitch, planes, planeRows};
  }
};

Transfer copyOf(const Box& to, const Box& from, bool isBlocking = false) {
  return {from, to, CopyCommand{to, from}, isBlocking};
}

Transfer copyOf(CUdeviceptr to, CUdeviceptr from, size_t size, bool isBlocking = false) {
  return copyOf({to, size}, {from, size}, isBlocking);
}

template <class Value>
Transfer fillOf(const Box& to, Value value) {
  return {.written = to, .command = FillCommand{to, value, sizeof value}};
}

Transfer describe(const CUDA_MEMCPY2D& copy) {
  const Side from{copy.srcMemoryType, copy.srcDevice,
                  copy.srcHost,       copy.srcXInBytes,
                  copy.srcY,          0,
                  copy.srcPitch,      0};
  const Side to{copy.dstMemoryType, copy.dstDevice,
                copy.dstHost,       copy.dstXInBytes,
                copy.dstY,          0,
                copy.dstPitch,      0};
  return copyOf(to.touched(copy.WidthInBytes, copy.Height, 1),
                from.touched(copy.WidthInBytes, copy.Height, 1));
}

template <class Copy>
Transfer describe(const Copy& copy) {
  const Side from{copy.srcMemoryType, copy.srcDevice, copy.srcHost,  copy.srcXInBytes,
                  copy.srcY,          copy.srcZ,      copy.srcPitch, copy.srcHeight};
  const Side to{copy.dstMemoryType, copy.dstDevice, copy.dstHost,  copy.dstXInBytes,
                copy.dstY,          copy.dstZ,      copy.dstPitch, copy.dstHeight};
  return copyOf(to.touched(copy.WidthInBytes, copy.Height, copy.Depth),
                from.touched(copy.WidthInBytes, copy.Height, copy.Depth));
}

// In each of these `stream` is one parameter, or none for the blocking form.
constexpr auto kCopy = [](auto next, auto to, auto from, size_t size, auto... stream) {
  return runTransfer(copyOf(addressOf(to), addressOf(from), size, sizeof...(stream) == 0),
                     next.stream(stream...), [&] { return next(to, from, size, stream...); });
};

constexpr auto kCopyPeer = [](auto next, CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                              CUcontext fromContext, size_t size, auto... stream) {
  return runTransfer(copyOf(to, from, size, sizeof...(stream) == 0), next.stream(stream...),
                     [&] { return next(to, toContext, from, fromContext, size, stream...); });
};

constexpr auto kCopyRows = [](auto next, const auto* copy, auto... stream) {
  Transfer transfer = copy ? describe(*copy) : Transfer{};
  transfer.isBlocking = sizeof...(stream) == 0;
  return runTransfer(transfer, next.stream(stream...), [&] { return next(copy, stream...); });
};

constexpr auto kFill = [](auto next, CUdeviceptr to, auto value, size_t count, auto... stream) {
  return runTransfer(fillOf({to, count * sizeof value}, value), next.stream(stream...),
                     [&] { return next(to, value, count, stream...); });
};

constexpr auto kFillRows = [](auto next, CUdeviceptr to, size_t pitch, auto value, size_t width,
                              size_t rows, auto... stream) {
  return runTransfer(fillOf({to, width * sizeof value, rows, pitch}, value), next.stream(stream...),
                     [&] { return next(to, pitch, value, width, rows, stream...); });
};

constexpr auto kWriteValue = [](auto next, CUstream stream, CUdeviceptr to, auto value,
                                unsigned flags) {
  return runTransfer({{}, {to, sizeof value}}, next.stream(stream),
                     [&] { return next(stream, to, value, flags); });
};

// For an observer. Reading it once more spares waiting for the program's own copy.
void showResult(const Interceptor& state, const StreamPlace& place, ByteRange addresses) {
  const MemoryEntry* entry =
      place.stream->resultsAreObserved() ? state.memory.holding(addresses.offset) : nullptr;
  if (!entry) return;
  const size_t offset = addresses.offset - entry->address();
  const std::shared_ptr<Memory> memory = entry->memory;
  try {
    place.stream->showResult(
        *memory, {offset, std::min(addresses.size, entry->allocation->size() - offset)});
  } catch (const DriverError&) {
    // An unchanged kernel may have ended the context, which the program's own copy will say.
    const CUresult status =
        state.api.cuStreamQuery(static_cast<CudaQueue&>(place.stream->queue()).stream());
    if (state.routes.isEmpty() || status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY) throw;
  }
}

void addTouches(const Interceptor& state, const StreamPlace& place, ByteRange addresses,
                Access access, std::vector<Touch>& touches) {
  const MemoryEntry* entry = state.memory.holding(addresses.offset);
  const bool mayInspect = entry &&
                          addresses.end() - entry->address() <= entry->allocation->size() &&
                          state.mayInspect(place, *entry);
  for (Region& region : state.memory.regionsIn(addresses))
    touches.push_back({.region = std::move(region), .access = access, .mayInspect = mayInspect});
}

// Rare enough to be taken as touching everything. A copy needs no peer access to reach a device.
CUresult runBatch(CUstream stream, bool mayHold, const std::function<CUresult()>& enqueue) {
  const Locked state;
  const StreamPlace place = state->streamFor(stream);
  if (!place) return whileUnlocked(enqueue);
  if (state->watch) {
    state->watch->noteWork(place);
    state->watch->beforeUnseenWrite(std::nullopt);
  }
  Exposures exposures;
  for (const auto& route : state->routes.all()) exposures.push_back(route->exposeAll(place.stream));
  std::vector<Touch> touches;
  for (const auto& [address, entry] : state->memory.entries()) {
    touches.push_back({.region = entry.whole(),
                       .writer = Allocation::Writer::Kernel,
                       .handsOver = true,
                       .mayInspect = state->mayInspect(place, entry)});
  }
  CUresult status = CUDA_SUCCESS;
  place.stream->access(touches, [&] { status = whileUnlocked(enqueue); });
  if (mayHold && state->openCaptures == 0) place.stream->noteHold();
  return status;
}

void refuseIfShared(const Interceptor& state, ByteRange written) {
  if (!state.memory.hasUnusualEntries() || written.size == 0) return;
  for (const MemoryEntry* entry : state.memory.entriesIn(written)) {
    if (entry->sharing == MemoryEntry::Sharing::BetweenReplicas) {
      throw UsageError(
          formatted("the program writes to {:#x}, which it gave to twofold_share", written.offset));
    }
  }
}

// An address may come unaligned, or in halves. Its upper half gives it away.
bool holdsPartOfAddress(const Interceptor& state, std::span<const std::byte> bytes) {
  constexpr uint32_t kLeastHigh = 1U << 14;
  uint32_t upper = 0;
  for (size_t at = 0; at + sizeof upper <= bytes.size(); ++at) {
    std::memcpy(&upper, &bytes[at], sizeof upper);
    if (upper >= kLeastHigh && upper < 2 * kLeastHigh &&
        !state.memory.reachable().within({uint64_t{upper} << 32, uint64_t{1} << 32}).empty()) {
      return true;
    }
  }
  return false;
}

// An upload may be a table of addresses. Of a long one, the start shows that.
void noteUpload(Interceptor& state, const Transfer& transfer) {
  constexpr size_t kMostRead = size_t{64} << 10;
  constexpr size_t kStart = size_t{4} << 10;
  const Box& from = transfer.read;
  const MemoryEntry* target = state.memory.holding(transfer.written.address);
  if (!target) return;
  const CUdevice device = target->device;
  const bool isVariable = target->module != nullptr;
  const ByteRange source = from.span();
  unsigned type = CU_MEMORYTYPE_DEVICE;
  if (source.size != 0 && !state.memory.isInHeap(from.address) &&
      state.api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, from.address) ==
          CUDA_ERROR_INVALID_VALUE) {
    type = CU_MEMORYTYPE_HOST;
  }
  const size_t examined = source.size <= kMostRead ? source.size : kStart;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the program gave it as a pointer
  const std::span bytes(reinterpret_cast<const std::byte*>(from.address),
                        type == CU_MEMORYTYPE_HOST ? examined : 0);
  const uint64_t leadsBefore = state.memory.leadsNoted();
  const bool uploadsAddresses = state.memory.noteWrite(transfer.written.address, bytes);
  const bool copiesAddresses = state.memory.noteCopy(from.address, transfer.written.address);
  const auto* fill = transfer.command ? std::get_if<FillCommand>(&*transfer.command) : nullptr;
  const bool isKnownWhole =
      fill ? fill->value == 0 : source.size != 0 && bytes.size() == source.size;
  if (state.watch &&
      (target->leadsOutOfMirror || !isKnownWhole || (!fill && holdsPartOfAddress(state, bytes))))
    state.watch->noteAddressesIn(target->module);
  const std::shared_ptr<UnchangedRoute> route = state.routes.on(device);
  if (!route) return;
  // The replicas of graphs were built for what was known before.
  if (state.memory.hasLeadsOutOfMirror() && state.memory.leadsNoted() != leadsBefore)
    route->noteChange();
  if (!uploadsAddresses && !(copiesAddresses && isVariable)) return;
  // Through a variable, both replicas would find the originals.
  if (isVariable) route->exposeAll(nullptr);
  route->noteStaleAddresses();
}

CUresult runOnStream(Interceptor& state, const StreamPlace& place, const Transfer& transfer,
                     const std::function<CUresult()>& enqueue) {
  std::vector<Touch> touches;
  addTouches(state, place, transfer.read.span(), Access::Read, touches);
  const size_t reads = touches.size();
  addTouches(state, place, transfer.written.span(), Access::Write, touches);
  CUresult status = CUDA_SUCCESS;
  place.stream->access(touches, [&] {
    if (state.openCaptures == 0) place.context->timer.collect();
    if (touches.size() == reads) showResult(state, place, transfer.read.span());
    status = whileUnlocked(enqueue);
  });
  return status;
}

// A copy between devices concerns the routes of both.
CUresult runThrough(std::span<const std::shared_ptr<UnchangedRoute>> routes, Interceptor& state,
                    const StreamPlace& place, const Transfer& transfer,
                    const std::function<CUresult()>& enqueue) {
  if (routes.empty()) return runOnStream(state, place, transfer, enqueue);
  return routes.front()->transfer(place.stream, transfer, [&] {
    return runThrough(routes.subspan(1), state, place, transfer, enqueue);
  });
}

template <bool kMayHold>
constexpr auto kBatch = [](auto next, auto... arguments) {
  return runBatch(next.stream(std::get<CUstream>(std::tuple(arguments...))), kMayHold,
                  [&] { return next(arguments...); });
};

}  // namespace

Transfer transferOf(const CUDA_MEMCPY3D& copy) { return describe(copy); }

CUresult runTransfer(const Transfer& transfer, CUstream stream,
                     const std::function<CUresult()>& enqueue) {
  const Locked state;
  const StreamPlace place = state->streamFor(stream);
  if (!place) return whileUnlocked(enqueue);
  refuseIfShared(*state, transfer.written.span());
  if (state->watch) {
    state->watch->noteWork(place);
    if (const MemoryEntry* variable = state->memory.holding(transfer.written.address))
      state->watch->beforeWriting(variable->module);
  }
  // A watch has no verdict to wait for, and no mirror to spoil.
  const CUresult status = state->watch
                              ? whileUnlocked(enqueue)
                              : runThrough(state->routes.all(), *state, place, transfer, enqueue);
  if (status == CUDA_SUCCESS) noteUpload(*state, transfer);
  return status;
}

void hookTransfers(Hooks& hooks) {
  hooks.on_cuMemcpy = kCopy;
  hooks.on_cuMemcpyAsync = kCopy;
  hooks.on_cuMemcpyHtoD_v2 = kCopy;
  hooks.on_cuMemcpyHtoDAsync_v2 = kCopy;
  hooks.on_cuMemcpyDtoH_v2 = kCopy;
  hooks.on_cuMemcpyDtoHAsync_v2 = kCopy;
  hooks.on_cuMemcpyDtoD_v2 = kCopy;
  hooks.on_cuMemcpyDtoDAsync_v2 = kCopy;
  hooks.on_cuMemcpyPeer = kCopyPeer;
  hooks.on_cuMemcpyPeerAsync = kCopyPeer;
  hooks.on_cuMemcpy2D_v2 = kCopyRows;
  hooks.on_cuMemcpy2DUnaligned_v2 = kCopyRows;
  hooks.on_cuMemcpy2DAsync_v2 = kCopyRows;
  hooks.on_cuMemcpy3D_v2 = kCopyRows;
  hooks.on_cuMemcpy3DAsync_v2 = kCopyRows;
  hooks.on_cuMemcpy3DPeer = kCopyRows;
  hooks.on_cuMemcpy3DPeerAsync = kCopyRows;
  hooks.on_cuMemsetD8_v2 = kFill;
  hooks.on_cuMemsetD16_v2 = kFill;
  hooks.on_cuMemsetD32_v2 = kFill;
  hooks.on_cuMemsetD8Async = kFill;
  hooks.on_cuMemsetD16Async = kFill;
  hooks.on_cuMemsetD32Async = kFill;
  hooks.on_cuMemsetD2D8_v2 = kFillRows;
  hooks.on_cuMemsetD2D16_v2 = kFillRows;
  hooks.on_cuMemsetD2D32_v2 = kFillRows;
  hooks.on_cuMemsetD2D8Async = kFillRows;
  hooks.on_cuMemsetD2D16Async = kFillRows;
  hooks.on_cuMemsetD2D32Async = kFillRows;
  hooks.on_cuStreamBatchMemOp = kBatch<true>;
  hooks.on_cuStreamWriteValue32 = kWriteValue;
  hooks.on_cuStreamWriteValue64 = kWriteValue;
  hooks.on_cuStreamWriteValue32_v2 = kWriteValue;
  hooks.on_cuStreamWriteValue64_v2 = kWriteValue;
  hooks.on_cuMemcpyBatchAsync = kBatch<false>;
  hooks.on_cuMemcpyBatchAsync_v2 = kBatch<false>;
  hooks.on_cuMemcpy3DBatchAsync = kBatch<false>;
  hooks.on_cuMemcpy3DBatchAsync_v2 = kBatch<false>;
  hooks.on_cuMemBatchDecompressAsync = kBatch<false>;
  hooks.on_cuStreamBatchMemOp_v2 = kBatch<true>;
  hooks.on_cuMemcpy3DWithAttributesAsync = kBatch<false>;
  hooks.on_cuMemcpyWithAttributesAsync = [](auto next, CUdeviceptr to, CUdeviceptr from,
                                            size_t size, auto* attributes, CUstream stream) {
    return runTransfer(copyOf(to, from, size), next.stream(stream),
                       [&] { return next(to, from, size, attributes, stream); });
  };
  hooks.on_cuMemcpyDtoA_v2 = [](auto next, CUarray to, size_t offset, CUdeviceptr from,
                                size_t size) {
    return runTransfer({{from, size}, {}}, next.stream(),
                       [&] { return next(to, offset, from, size); });
  };
  hooks.on_cuMemcpyAtoD_v2 = [](auto next, CUdeviceptr to, CUarray from, size_t offset,
                                size_t size) {
    return runTransfer({.written = {to, size}, .isBlocking = true}, next.stream(),
                       [&] { return next(to, from, offset, size); });
  };
}

}  // namespace twofold::cuda
