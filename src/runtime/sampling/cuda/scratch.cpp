#include "runtime/sampling/cuda/scratch.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

// Adding this to an address keeps its lower half.
constexpr size_t kStride = size_t{1} << 32;
// The ring has seven parts, and no power of two is a multiple of seven. So seven strides lead to
// seven different places in it.
constexpr size_t kRingParts = 7;
constexpr size_t kPoolParts = 9;
// With one before and one behind, for replays that stray.
constexpr size_t kStrides = kRingParts + 2;

}  // namespace

Scratch::Scratch(const Api& api, CUdevice device, size_t mostBytes)
    : api_(&api),
      ringBytes_(std::bit_floor(mostBytes) / (kRingParts + kPoolParts) * kRingParts),
      poolBytes_(ringBytes_ / kRingParts * kPoolParts) {
  const size_t images = divideRoundingUp(kStrides * kStride, ringBytes_) + 1;
  const size_t size = images * ringBytes_ + poolBytes_;
  CUdeviceptr start = 0;
  api.check(api.cuMemAddressReserve(&start, size, 0, 0, 0), "cuMemAddressReserve");
  reserved_ = {start, size};
  try {
    mapRepeatedly(device, ringBytes_, images);
    mapRepeatedly(device, poolBytes_, 1);
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    api.check(api.cuMemSetAccess(start, size, &access, 1), "cuMemSetAccess");
  } catch (const DriverError&) {
    release();
    throw;
  }
  freeInPool_.add(mappings_.back());
}

void Scratch::mapRepeatedly(CUdevice device, size_t size, size_t count) {
  const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  CUmemGenericAllocationHandle memory = 0;
  api_->check(api_->cuMemCreate(&memory, size, &where, 0), "cuMemCreate");
  CUresult status = CUDA_SUCCESS;
  for (; count != 0 && status == CUDA_SUCCESS; --count) {
    const CUdeviceptr address = mappings_.empty() ? reserved_.offset : mappings_.back().end();
    status = api_->cuMemMap(address, size, 0, memory, 0);
    if (status == CUDA_SUCCESS) mappings_.push_back({address, size});
  }
  // It lives as long as it is mapped.
  api_->cuMemRelease(memory);
  api_->check(status, "cuMemMap");
}

void Scratch::release() {
  for (const ByteRange& mapping : mappings_) api_->cuMemUnmap(mapping.offset, mapping.size);
  api_->cuMemAddressFree(reserved_.offset, reserved_.size);
}

std::optional<std::vector<CUdeviceptr>> Scratch::place(const std::vector<ByteRange>& extents,
                                                       size_t turn) const {
  std::vector<size_t> largestFirst(extents.size());
  std::iota(largestFirst.begin(), largestFirst.end(), 0);
  std::ranges::sort(largestFirst, std::greater(), [&](size_t at) { return extents[at].size; });
  // It is listed twice over, so that an extent can go round its end.
  RangeSet free;
  free.add({0, 2 * ringBytes_});
  std::vector<CUdeviceptr> places(extents.size());
  for (const size_t index : largestFirst) {
    const size_t size = extents[index].size;
    const auto offsetAt = [&](size_t step) {
      return (extents[index].offset - reserved_.offset) % kStride +
             (1 + (step + turn) % kRingParts) * kStride;
    };
    size_t step = 0;
    while (step < kRingParts && !free.contains({offsetAt(step) % ringBytes_, size})) ++step;
    if (step == kRingParts || size > ringBytes_) return std::nullopt;
    places[index] = reserved_.offset + offsetAt(step);
    const size_t begin = offsetAt(step) % ringBytes_;
    free.remove({begin, size});
    free.remove({begin + ringBytes_, size});
    if (begin + size > ringBytes_) free.remove({0, begin + size - ringBytes_});
  }
  return places;
}

}  // namespace twofold::cuda
