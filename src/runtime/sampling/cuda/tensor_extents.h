// The blocks that a framework's allocator has cut from its segments. A sample that copies only the
// tensors of its launch costs a fraction of one that copies their segments. Safe for several
// threads.
#pragma once

#include <array>
#include <mutex>
#include <unordered_map>

#include "support/range_set.h"

namespace twofold::cuda {

class TensorExtents {
 public:
  /// A size of 0 says that it was freed. This is called for each tensor, so it is quick.
  void set(uint64_t address, size_t size) {
    const std::scoped_lock lock(mutex_);
    if (unread_ == news_.size()) readNews();
    news_[unread_++] = {address, size};
  }

  /// Whether no framework has reported any.
  bool isEmpty() const {
    const std::scoped_lock lock(mutex_);
    return sizes_.empty() && unread_ == 0;
  }
  bool startsAt(uint64_t address);
  /// The tensor that holds the address, or else the free stretch that does. Unless one starts
  /// there, with those that start up to `lookAhead` bytes further on. It stays within the segment.
  ByteRange around(uint64_t address, ByteRange segment, size_t lookAhead);

 private:
  void readNews();

  mutable std::mutex mutex_;
  size_t unread_ = 0;
  /// Between two tensors a framework drives the map out of the caches, so it is updated in batches.
  std::array<std::pair<uint64_t, size_t>, 1024> news_;
  /// Addresses recur, so freed ones stay for a while.
  std::unordered_map<uint64_t, size_t> sizes_;
};

}  // namespace twofold::cuda
