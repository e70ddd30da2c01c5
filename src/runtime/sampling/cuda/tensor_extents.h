// The blocks that a framework's allocator has cut from its segments. A sample that copies only the
// tensors of its launch costs a fraction of one that copies their segments. Safe for several
// threads.
#pragma once

#include <mutex>
#include <unordered_map>

#include "support/range_set.h"

namespace twofold::cuda {

class TensorExtents {
 public:
  /// A size of 0 says that it was freed. This is called for each tensor, so it is quick.
  void set(uint64_t address, size_t size) {
    const std::scoped_lock lock(mutex_);
    sizes_[address] = size;
  }

  /// Whether no framework has reported any.
  bool isEmpty() const {
    const std::scoped_lock lock(mutex_);
    return sizes_.empty();
  }
  bool startsAt(uint64_t address) const;
  /// The tensor that holds the address, or else the free stretch that does. Unless one starts
  /// there, with those that start up to `lookAhead` bytes further on. It stays within the segment.
  ByteRange around(uint64_t address, ByteRange segment, size_t lookAhead);

 private:
  mutable std::mutex mutex_;
  /// Addresses recur, so freed ones stay for a while.
  std::unordered_map<uint64_t, size_t> sizes_;
};

}  // namespace twofold::cuda
