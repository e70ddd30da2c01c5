// The memory that a sample may copy: what the driver has allocated for the program on a device, and
// what no other process or device can change. The StateLock guards it.
#pragma once

#include <cuda.h>

#include "support/range_set.h"

namespace twofold::cuda {

class SampledMemory {
 public:
  void add(ByteRange addresses, CUdevice device, CUcontext context);
  /// An array may go on in the next mapping, so neighbours count as one allocation.
  void addMapping(ByteRange addresses, CUdevice device) { mappings_[device].add(addresses); }
  /// Allocations go whole, and mappings in part. Says what has gone.
  RangeSet remove(ByteRange addresses);
  void removeAllOf(CUcontext context);

  /// The allocation that holds the address, or else the nearest one within the margin.
  std::optional<ByteRange> near(uint64_t address, CUdevice device, size_t margin) const;

 private:
  struct Allocation {
    size_t size = 0;
    CUdevice device = 0;
    CUcontext context = nullptr;
  };

  std::map<uint64_t, Allocation> allocations_;
  std::map<CUdevice, RangeSet> mappings_;
};

}  // namespace twofold::cuda
