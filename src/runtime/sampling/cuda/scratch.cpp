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

size_t Scratch::ringBytesOf(size_t mostBytes) {
  return std::bit_floor(mostBytes) / (kRingParts + kPoolParts) * kRingParts;
}

Scratch::Scratch(const Api& api, CUdevice device, size_t mostBytes)
    : api_(&api),
      ringBytes_(ringBytesOf(mostBytes)),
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

std::optional<std::vector<CUdeviceptr>> Scratch::placeFrom(const std::vector<ByteRange>& extents,
                                                           const std::vector<bool>& loose,
                                                           size_t turn, size_t looseStart) const {
  // Even a loose one keeps its alignment.
  constexpr size_t kAlignment = size_t{1} << 16;
  std::vector<size_t> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t at) {
    return std::pair<bool, size_t>(loose[at], extents[at].size);
  });
  // It is listed twice over, so that an extent can go round its end.
  RangeSet free;
  free.add({0, 2 * ringBytes_});
  size_t nextLoose = (1 + turn % kRingParts) * kStride + looseStart;
  std::vector<CUdeviceptr> places(extents.size());
  for (const size_t index : order) {
    const size_t size = extents[index].size;
    const size_t distance = extents[index].offset - reserved_.offset;
    const auto offsetAt = [&](size_t step) {
      return loose[index] ? nextLoose + (distance - nextLoose) % kAlignment
                          : distance % kStride + (1 + (step + turn) % kRingParts) * kStride;
    };
    size_t step = 0;
    while (step < kRingParts && !free.contains({offsetAt(step) % ringBytes_, size})) ++step;
    if (step == kRingParts || size > ringBytes_) return std::nullopt;
    const size_t offset = offsetAt(step);
    places[index] = reserved_.offset + offset;
    if (loose[index]) nextLoose = offset + size;
    const size_t begin = offset % ringBytes_;
    free.remove({begin, size});
    free.remove({begin + ringBytes_, size});
    if (begin + size > ringBytes_) free.remove({0, begin + size - ringBytes_});
  }
  return places;
}

std::optional<std::vector<CUdeviceptr>> Scratch::place(const std::vector<ByteRange>& extents,
                                                       const std::vector<bool>& loose,
                                                       size_t turn) const {
  constexpr size_t kStarts = 16;
  auto places = placeFrom(extents, std::vector<bool>(extents.size()), turn, 0);
  for (size_t start = 0; !places && start < kStarts; ++start)
    places = placeFrom(extents, loose, turn, start * (ringBytes_ / kStarts));
  return places;
}

}  // namespace twofold::cuda
