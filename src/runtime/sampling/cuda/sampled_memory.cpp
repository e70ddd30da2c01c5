#include "runtime/sampling/cuda/sampled_memory.h"

#include "support/arithmetic.h"

namespace twofold::cuda {

void SampledMemory::add(ByteRange addresses, CUdevice device, CUcontext context) {
  remove(addresses);
  allocations_[addresses.offset] = {addresses.size, device, context};
}

RangeSet SampledMemory::remove(ByteRange addresses) {
  RangeSet gone;
  auto row = allocations_.lower_bound(addresses.end());
  while (row != allocations_.begin()) {
    --row;
    const ByteRange whole{row->first, row->second.size};
    if (!whole.overlaps(addresses)) break;
    gone.add(whole);
    row = allocations_.erase(row);
  }
  // Extents must stay aligned.
  constexpr size_t kPage = 4096;
  const size_t begin = addresses.offset / kPage * kPage;
  const ByteRange pages{begin, divideRoundingUp(addresses.end(), kPage) * kPage - begin};
  for (auto& [device, mapped] : mappings_) {
    for (const ByteRange& part : mapped.within(pages)) gone.add(part);
    mapped.remove(pages);
  }
  return gone;
}

void SampledMemory::removeAllOf(CUcontext context) {
  std::erase_if(allocations_, [&](const auto& row) { return row.second.context == context; });
}

std::optional<ByteRange> SampledMemory::near(uint64_t address, CUdevice device,
                                             size_t margin) const {
  std::optional<ByteRange> nearest;
  size_t least = margin + 1;
  const auto consider = [&](ByteRange range) {
    const size_t distance = address < range.offset  ? range.offset - address
                            : address < range.end() ? 0
                                                    : address - range.end() + 1;
    if (distance >= least) return;
    least = distance;
    nearest = range;
  };
  const auto considerRow = [&](const auto& row) {
    if (row.second.device == device) consider({row.first, row.second.size});
  };
  const auto above = allocations_.upper_bound(address);
  if (above != allocations_.begin()) considerRow(*std::prev(above));
  if (above != allocations_.end()) considerRow(*above);
  if (const auto mapped = mappings_.find(device); mapped != mappings_.end()) {
    if (const std::optional<ByteRange> part = mapped->second.partNear(address, margin))
      consider(*part);
  }
  return nearest;
}

}  // namespace twofold::cuda
