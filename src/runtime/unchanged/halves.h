// The two partitions on which the replicas of unchanged kernels run: green contexts of equal size,
// without quarantined units. Its calls may wait. Failures throw DriverError.
#pragma once

#include <set>

#include <twofold/record.h>

#include "runtime/unchanged/commands.h"
#include "runtime/unchanged/comparer.h"

namespace twofold::cuda {

/// The primary's stream, and the shadow's.
using Sides = std::array<CUstream, 2>;

class Halves {
 public:
  /// How many units each will have. It needs no context.
  static uint32_t unitsOfEach(const Api& api, CUdevice device, size_t badUnits);

  Halves(std::shared_ptr<CudaDevice> device, Comparer& comparer, const std::set<uint32_t>& bad);

  /// Probes where work on each really runs. Throws Unprotectable if they share a unit.
  void verify();
  /// Streams that were made before must not be used again.
  void leaveOut(const std::set<uint32_t>& bad);
  const std::set<uint32_t>& leftOut() const { return bad_; }
  /// Changes with each such call.
  uint32_t version() const { return version_; }

  /// Throws Unprotectable if the launch's blocks may wait for each other, and the whole device can
  /// hold them all at once, but a half cannot.
  void requireRoomFor(const KernelCommand& launch) const;

  Owned<CUstream> createStream(size_t side, int priority = 0) const;
  /// Streams of its own, for work that is waited for at once.
  Sides sides() const { return {own_[0].get(), own_[1].get()}; }
  const ReplicaUnits& units() const { return units_; }
  /// As Journal::Tally::countVerdict takes them.
  std::vector<uint32_t> unitMasks() const;

 private:
  std::vector<uint32_t> probe(CUstream stream, size_t expected) const;

  std::shared_ptr<CudaDevice> device_;
  Comparer* comparer_;
  std::shared_ptr<CudaKernel> probe_;
  std::shared_ptr<Memory> seen_;
  std::set<uint32_t> bad_;
  uint32_t size_ = 0;
  uint32_t version_ = 0;
  std::array<Owned<CUgreenCtx>, 2> contexts_;
  std::array<Owned<CUstream>, 2> own_;
  ReplicaUnits units_;
};

}  // namespace twofold::cuda
