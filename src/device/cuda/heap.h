// Device memory from one reserved range of addresses, with each mirror a fixed distance above its
// original. A pointer in memory then has the same value in both replicas, and the shadow only adds
// that distance when it follows one.
#pragma once

#include <map>
#include <set>

#include "device/cuda/api.h"
#include "device/device.h"
#include "support/range_set.h"

namespace twofold::cuda {

/// Must outlive what it allocates. Failures throw DriverError.
class Heap {
 public:
  /// At least twice this lies between any two allocations, so that a pointer just outside one is
  /// not taken for another's.
  static constexpr size_t kMargin = 256;

  struct Piece {
    std::shared_ptr<Memory> memory;
    std::function<std::shared_ptr<Memory>()> allocateMirror;
  };

  explicit Heap(const Api& api);

  /// Of the originals. Its size is the distance to the mirrors.
  ByteRange range() const { return range_; }
  /// No work may use it when its memory is let go.
  Piece allocate(CUdevice device, size_t size);
  /// For what is allocated now and later.
  void allowPeerAccess(CUdevice owner, CUdevice peer);
  bool allowsAccess(CUdevice owner, CUdevice peer) { return peers_[owner].contains(peer); }

 private:
  class Mapping;
  struct Block;

  std::shared_ptr<Block> createBlock(CUdevice device, size_t size);
  std::shared_ptr<Memory> mirrorOf(const std::shared_ptr<Block>& block, ByteRange piece);
  void grantAccess(const Block& block) const;
  size_t granuleOf(CUdevice device) const;

  const Api* api_;
  ByteRange range_;
  RangeSet freeAddresses_;
  std::set<Block*> blocks_;
  /// The blocks that small allocations share, for each device.
  std::map<CUdevice, std::vector<std::weak_ptr<Block>>> slabs_;
  std::map<CUdevice, std::set<CUdevice>> peers_;
};

}  // namespace twofold::cuda
