#pragma once

#include <cstddef>
#include <cstdint>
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
  bool isEmpty() const { return endByOffset_.empty(); }
  bool contains(ByteRange range) const;
  /// The part that holds the offset, or else the nearest one within `margin` of it.
  std::optional<ByteRange> partNear(size_t offset, size_t margin = 0) const;
  std::vector<ByteRange> parts() const { return within({0, SIZE_MAX}); }
  /// The parts of the set inside `range`, in order.
  std::vector<ByteRange> within(ByteRange range) const;
  /// Removes `size` bytes from the start of the first part that has them, and gives their offset.
  std::optional<size_t> take(size_t size);

 private:
  std::map<size_t, size_t> endByOffset_;
};

}  // namespace twofold
