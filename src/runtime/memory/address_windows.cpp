#include "runtime/memory/address_windows.h"

#include <algorithm>

#include <unistd.h>

namespace twofold::cuda {
namespace {

// The C heap, the stacks, and what is mapped, as large arrays and libraries are.
void addPageableMemory(RangeSet& memory) {
  constexpr size_t kAround = size_t{64} << 30;
  for (const void* place :
       {static_cast<const void*>(sbrk(0)), static_cast<const void*>(__builtin_frame_address(0)),
        reinterpret_cast<const void*>(&addPageableMemory)}) {
    const auto address = reinterpret_cast<size_t>(place);
    if (address > kAround) memory.add({address - kAround, 2 * kAround});
  }
}

}  // namespace

AddressWindows windowsAround(const RangeSet& memory, const CudaDevice& device) {
  RangeSet all = memory;
  if (device.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0) addPageableMemory(all);
  const std::vector<ByteRange> parts = all.parts();
  AddressWindows windows;
  if (parts.empty()) return windows;
  // The widest gaps stay open.
  std::vector<ByteRange> gaps;
  for (size_t index = 1; index < parts.size(); ++index)
    gaps.push_back({parts[index - 1].end(), parts[index].offset - parts[index - 1].end()});
  std::ranges::sort(gaps, std::greater(), &ByteRange::size);
  for (size_t index = windows.starts.size() - 1; index < gaps.size(); ++index) all.add(gaps[index]);
  windows.all = {parts.front().offset, parts.back().end() - parts.front().offset};
  std::ranges::transform(all.parts(), windows.starts.begin(), &ByteRange::offset);
  std::ranges::transform(all.parts(), windows.sizes.begin(), &ByteRange::size);
  return windows;
}

}  // namespace twofold::cuda
