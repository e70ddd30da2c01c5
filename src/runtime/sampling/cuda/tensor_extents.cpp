#include "runtime/sampling/cuda/tensor_extents.h"

#include <algorithm>
#include <span>
#include <utility>

namespace twofold::cuda {

void TensorExtents::readNews() {
  for (const auto& [address, size] : std::span(news_).first(std::exchange(unread_, 0)))
    sizes_[address] = size;
}

bool TensorExtents::startsAt(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  readNews();
  const auto row = sizes_.find(address);
  return row != sizes_.end() && row->second != 0;
}

ByteRange TensorExtents::around(uint64_t address, ByteRange segment, size_t lookAhead) {
  constexpr size_t kMostFreed = 4096;
  const std::scoped_lock lock(mutex_);
  readNews();
  if (const auto row = sizes_.find(address); row != sizes_.end() && row->second != 0)
    return {address, std::min(row->second, segment.end() - address)};
  ByteRange before{segment.offset, 0};
  uint64_t next = segment.end();
  uint64_t end = 0;
  size_t freed = 0;
  for (const auto& [start, size] : sizes_) {
    if (size == 0) ++freed;
    if (size == 0 || !segment.overlaps({start, 1})) continue;
    if (start <= address && start >= before.offset) before = {start, size};
    if (start > address) next = std::min(next, start);
    if (start > address && start - address <= lookAhead) end = std::max(end, start + size);
  }
  if (freed > kMostFreed) std::erase_if(sizes_, [](const auto& row) { return row.second == 0; });
  const bool isHeld = address < before.end();
  const uint64_t begin = isHeld ? before.offset : before.end();
  end = std::min(segment.end(), std::max(end, isHeld ? before.end() : next));
  return {begin, end - begin};
}

}  // namespace twofold::cuda
