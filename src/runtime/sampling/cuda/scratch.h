// The device memory of samples: a pool for what they have copied, and a ring in which one at a time
// is replayed.
//
// The ring is one piece of memory that is mapped again and again over tens of gigabytes. So a
// replay that strays from its copies stays inside it, and a copy can keep the lower half of its
// address: a small number beside stale padding may be taken for an address, and must keep its
// value.
#pragma once

#include "device/cuda/api.h"
#include "support/range_set.h"

namespace twofold::cuda {

class Scratch {
 public:
  static constexpr size_t kLeastBytes = size_t{128} << 20;

  static size_t ringBytesOf(size_t mostBytes);

  /// It takes the largest power of two within `mostBytes`. Throws DriverError.
  Scratch(const Api& api, CUdevice device, size_t mostBytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  /// No work may use it any more.
  ~Scratch() { release(); }

  size_t bytes() const { return poolBytes_ + ringBytes_; }
  size_t poolBytes() const { return poolBytes_; }
  std::optional<CUdeviceptr> take(size_t size) { return freeInPool_.take(size); }
  void giveBack(ByteRange taken) { freeInPool_.add(taken); }

  /// Where each extent lies in the ring, if all fit. Each `turn` gives other addresses. If they fit
  /// in no other way, the `loose` ones lose the lower halves of their addresses.
  std::optional<std::vector<CUdeviceptr>> place(const std::vector<ByteRange>& extents,
                                                const std::vector<bool>& loose, size_t turn) const;
  /// Each of its bytes once.
  ByteRange ring() const { return {reserved_.offset, ringBytes_}; }

 private:
  std::optional<std::vector<CUdeviceptr>> placeFrom(const std::vector<ByteRange>& extents,
                                                    const std::vector<bool>& loose, size_t turn,
                                                    size_t looseStart) const;
  void mapRepeatedly(CUdevice device, size_t size, size_t count);
  void release();

  const Api* api_;
  size_t ringBytes_;
  size_t poolBytes_;
  ByteRange reserved_;
  std::vector<ByteRange> mappings_;
  RangeSet freeInPool_;
};

}  // namespace twofold::cuda
