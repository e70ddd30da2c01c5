#include "support/range_set.h"

#include <algorithm>

namespace twofold {
namespace {

// The first range that ends at or after `offset`.
auto firstReaching(auto& ranges, size_t offset) {
  auto next = ranges.upper_bound(offset);
  return next != ranges.begin() && std::prev(next)->second >= offset ? std::prev(next) : next;
}

}  // namespace

void RangeSet::add(ByteRange range) {
  if (range.size == 0) return;
  size_t begin = range.offset;
  size_t end = range.end();
  auto other = firstReaching(endByOffset_, begin);
  if (other != endByOffset_.end() && other->first <= begin && other->second >= end) return;
  for (; other != endByOffset_.end() && other->first <= end; other = endByOffset_.erase(other)) {
    begin = std::min(begin, other->first);
    end = std::max(end, other->second);
  }
  endByOffset_[begin] = end;
}

void RangeSet::remove(ByteRange range) {
  for (const ByteRange& part : within(range)) {
    const auto holder = std::prev(endByOffset_.upper_bound(part.offset));
    const auto [begin, end] = *holder;
    endByOffset_.erase(holder);
    if (begin < part.offset) endByOffset_[begin] = part.offset;
    if (part.end() < end) endByOffset_[part.end()] = end;
  }
}

bool RangeSet::contains(ByteRange range) const {
  const std::optional<ByteRange> part = partNear(range.offset);
  return part && range.size <= part->end() - range.offset;
}

std::optional<ByteRange> RangeSet::partNear(size_t offset, size_t margin) const {
  std::optional<ByteRange> nearest;
  const auto above = endByOffset_.upper_bound(offset);
  if (above != endByOffset_.begin()) {
    const auto [begin, end] = *std::prev(above);
    if (offset < end) return ByteRange{begin, end - begin};
    if (offset - end < margin) {
      nearest = {begin, end - begin};
      margin = offset - end;
    }
  }
  if (above != endByOffset_.end() && above->first - offset <= margin)
    nearest = {above->first, above->second - above->first};
  return nearest;
}

std::vector<ByteRange> RangeSet::within(ByteRange range) const {
  std::vector<ByteRange> parts;
  for (auto other = firstReaching(endByOffset_, range.offset);
       other != endByOffset_.end() && other->first < range.end(); ++other) {
    const size_t begin = std::max(other->first, range.offset);
    const size_t end = std::min(other->second, range.end());
    if (begin < end) parts.push_back({begin, end - begin});
  }
  return parts;
}

std::optional<size_t> RangeSet::take(size_t size) {
  for (const auto [offset, end] : endByOffset_) {
    if (end - offset < size) continue;
    remove({offset, size});
    return offset;
  }
  return std::nullopt;
}

}  // namespace twofold
