// Copies and fills: none may pass on unchecked data, or leave a mirror wrongly fresh.
#include "intercept/cuda/interceptor.h"
#include "intercept/cuda/transfer.h"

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

  ByteRange touched(size_t width, size_t rows, size_t planes) const {
    if (type == CU_MEMORYTYPE_ARRAY || planes == 0) return {};
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? addressOf(host) : device;
    return rowsAt(base + (z * planeRows + y) * pitch + x, pitch, width,
                  (planes - 1) * planeRows + rows);
  }
};

Transfer describe(const CUDA_MEMCPY2D& copy) {
  const Side from{copy.srcMemoryType, copy.srcDevice,
                  copy.srcHost,       copy.srcXInBytes,
                  copy.srcY,          0,
                  copy.srcPitch,      0};
  const Side to{copy.dstMemoryType, copy.dstDevice,
                copy.dstHost,       copy.dstXInBytes,
                copy.dstY,          0,
                copy.dstPitch,      0};
  return {from.touched(copy.WidthInBytes, copy.Height, 1),
          to.touched(copy.WidthInBytes, copy.Height, 1)};
}

template <class Copy>
Transfer describe(const Copy& copy) {
  const Side from{copy.srcMemoryType, copy.srcDevice, copy.srcHost,  copy.srcXInBytes,
                  copy.srcY,          copy.srcZ,      copy.srcPitch, copy.srcHeight};
  const Side to{copy.dstMemoryType, copy.dstDevice, copy.dstHost,  copy.dstXInBytes,
                copy.dstY,          copy.dstZ,      copy.dstPitch, copy.dstHeight};
  return {from.touched(copy.WidthInBytes, copy.Height, copy.Depth),
          to.touched(copy.WidthInBytes, copy.Height, copy.Depth)};
}

// In each of these `stream` is one parameter, or none for the blocking form.
constexpr auto kCopy = [](auto next, auto to, auto from, size_t size, auto... stream) {
  return runTransfer({{addressOf(from), size}, {addressOf(to), size}}, next.stream(stream...),
                     [&] { return next(to, from, size, stream...); });
};

constexpr auto kCopyPeer = [](auto next, CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                              CUcontext fromContext, size_t size, auto... stream) {
  return runTransfer({{from, size}, {to, size}}, next.stream(stream...),
                     [&] { return next(to, toContext, from, fromContext, size, stream...); });
};

constexpr auto kCopyRows = [](auto next, const auto* copy, auto... stream) {
  return runTransfer(copy ? describe(*copy) : Transfer{}, next.stream(stream...),
                     [&] { return next(copy, stream...); });
};

constexpr auto kFill = [](auto next, CUdeviceptr to, auto value, size_t count, auto... stream) {
  return runTransfer({{}, {to, count * sizeof value}}, next.stream(stream...),
                     [&] { return next(to, value, count, stream...); });
};

constexpr auto kFillRows = [](auto next, CUdeviceptr to, size_t pitch, auto value, size_t width,
                              size_t rows, auto... stream) {
  return runTransfer({{}, rowsAt(to, pitch, width * sizeof value, rows)}, next.stream(stream...),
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
  place.stream->showResult(*memory,
                           {offset, std::min(addresses.size, entry->allocation->size() - offset)});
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

template <bool kMayHold>
constexpr auto kBatch = [](auto next, auto... arguments) {
  return runBatch(next.stream(std::get<CUstream>(std::tuple(arguments...))), kMayHold,
                  [&] { return next(arguments...); });
};

}  // namespace

ByteRange rowsAt(CUdeviceptr address, size_t pitch, size_t width, size_t rows) {
  return rows == 0 ? ByteRange{} : ByteRange{address, (rows - 1) * pitch + width};
}

Transfer transferOf(const CUDA_MEMCPY3D& copy) { return describe(copy); }

CUresult runTransfer(const Transfer& transfer, CUstream stream,
                     const std::function<CUresult()>& enqueue) {
  const Locked state;
  const StreamPlace place = state->streamFor(stream);
  if (!place) return whileUnlocked(enqueue);
  std::vector<Touch> touches;
  addTouches(*state, place, transfer.read, Access::Read, touches);
  const size_t reads = touches.size();
  addTouches(*state, place, transfer.written, Access::Write, touches);
  CUresult status = CUDA_SUCCESS;
  place.stream->access(touches, [&] {
    if (state->openCaptures == 0) place.context->timer.collect();
    if (touches.size() == reads) showResult(*state, place, transfer.read);
    status = whileUnlocked(enqueue);
  });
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
    return runTransfer({{from, size}, {to, size}}, next.stream(stream),
                       [&] { return next(to, from, size, attributes, stream); });
  };
  hooks.on_cuMemcpyDtoA_v2 = [](auto next, CUarray to, size_t offset, CUdeviceptr from,
                                size_t size) {
    return runTransfer({{from, size}, {}}, next.stream(),
                       [&] { return next(to, offset, from, size); });
  };
  hooks.on_cuMemcpyAtoD_v2 = [](auto next, CUdeviceptr to, CUarray from, size_t offset,
                                size_t size) {
    return runTransfer({{}, {to, size}}, next.stream(),
                       [&] { return next(to, from, offset, size); });
  };
}

}  // namespace twofold::cuda
