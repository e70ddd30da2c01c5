#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

namespace twofold {

struct ByteRange {
  size_t offset = 0;
  size_t size = 0;

  size_t end() const { return offset + size; }
  bool overlaps(const ByteRange& other) const {
    return offset < other.end() && other.offset < end();
  }
  auto operator<=>(const ByteRange&) const = default;
};

class RangeSet {
 public:
  void add(ByteRange range);
  void remove(ByteRange range);
  /// The parts of the set inside `range`, in order.
  std::vector<ByteRange> within(ByteRange range) const;
  /// Removes `size` bytes from the start of the first part that has them, and gives their offset.
  std::optional<size_t> take(size_t size);

 private:
  std::map<size_t, size_t> endByOffset_;
};

}  // namespace twofold
