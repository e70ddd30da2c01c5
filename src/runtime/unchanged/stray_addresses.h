// Finds addresses in the program's memory that were not moved in the mirror: lone, unaligned or
// pieced-together ones, and those of memory without a mirror. A shadow that followed one would use
// the primary's data. Its calls need the StateLock and may wait. Failures throw DriverError.
//
// It does nothing until it is first asked. It misses an address that is encoded.
#pragma once

#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class StrayAddresses {
 public:
  StrayAddresses(const Workspace& work, const AddressSpace& memory)
      : work_(work), memory_(memory) {}

  /// For data that has reached the mirror from outside by now, in that stream's order.
  void noteArrival(std::span<const ByteRange> ranges, CUstream stream);
  bool wantsArrivals() const { return isUpToDate_; }
  /// For new memory, to which older data may point.
  void forgetSearches() { isUpToDate_ = false; }
  /// Whether all memory is known to hold none.
  bool areRuledOut();

  // All must be idle.
  /// Call when they are not ruled out. It does so again only now and then.
  void searchAll();
  bool areIn(std::span<const ByteRange> ranges) { return search(ranges, Flag::InReach); }

 private:
  enum class Flag : uint8_t { Anywhere, InReach };

  std::atomic_ref<uint32_t> flag(Flag which);
  bool search(std::span<const ByteRange> ranges, Flag which);
  void enqueue(ByteRange range, Flag which, CUstream stream);

  const Workspace& work_;
  const AddressSpace& memory_;
  std::shared_ptr<CudaKernel> kernel_;
  std::shared_ptr<Memory> flags_;
  /// The ends of the searches under way.
  std::vector<Owned<CUevent>> searches_;
  bool isUpToDate_ = false;
  uint32_t callsSinceSearch_ = 0;
};

}  // namespace twofold::cuda
