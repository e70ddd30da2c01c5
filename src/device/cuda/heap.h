// Device memory from one reserved range of addresses, with each mirror a fixed distance above its
// original. A pointer in memory then has the same value in both replicas of a rewritten kernel, and
// the shadow of an unchanged one gets each address with that distance added.
#pragma once

#include <map>
#include <set>

#include "device/cuda/api.h"
#include "device/device.h"
#include "support/files.h"
#include "support/range_set.h"

namespace twofold::cuda {

/// Must outlive what it allocates. Failures throw DriverError.
class Heap {
 public:
  /// At least twice this lies between any two allocations, so that a pointer just outside one is
  /// not taken for another's.
  static constexpr size_t kMargin = 256;
  /// A pair of 32-bit numbers passes for an address only if its lower half is this far from 0, even
  /// where an address this far outside an allocation counts.
  static constexpr size_t kWideMargin = size_t{1} << 27;

  enum class Use : uint8_t {
    Own,
    /// In place of the driver's allocator, for a program that may pass its memory on.
    Program,
  };

  struct Piece {
    std::shared_ptr<Memory> memory;
    std::function<std::shared_ptr<Memory>()> allocateMirror;
  };

  /// The physical memory around an address, as another process can map it.
  struct Exported {
    FileDescriptor file;
    ByteRange addresses;
  };

  explicit Heap(const Api& api, Use use = Use::Own);

  /// Of the originals. Its size is the distance to the mirrors.
  ByteRange range() const { return range_; }
  /// No work may use it when its memory is let go.
  Piece allocate(CUdevice device, size_t size);
  /// For what is allocated now and later.
  void allowPeerAccess(CUdevice owner, CUdevice peer);
  bool allowsAccess(CUdevice owner, CUdevice peer) { return peers_[owner].contains(peer); }

  // For addresses at which the program maps memory itself.
  /// Nothing if there is no room, or none at a `wanted` address other than 0.
  std::optional<CUdeviceptr> reserve(size_t size, size_t alignment, CUdeviceptr wanted);
  /// False unless all of it is reserved.
  bool release(ByteRange addresses);
  bool isReserved(ByteRange addresses) const { return reserved_.contains(addresses); }
  std::shared_ptr<Memory> mirrorOfMapping(CUdevice device, ByteRange addresses) const;

  // Each takes the address of an allocation.
  Exported exportAround(CUdeviceptr address) const;
  /// Whether it has its physical memory to itself.
  bool isAlone(CUdeviceptr address) const;
  /// For such a one that has no mirror. Gives one that is the same physical memory, which kernels
  /// can then only read.
  std::shared_ptr<Memory> mirrorAsItself(CUdeviceptr address);

 private:
  class Physical;
  class Mapping;
  struct Block;

  void reserveRange();
  std::shared_ptr<Physical> createPhysical(CUdevice device, size_t size, bool isOriginal) const;
  std::shared_ptr<Block> createBlock(CUdevice device, size_t size);
  std::shared_ptr<Mapping> map(const Block& block, size_t distance,
                               std::shared_ptr<Physical> memory);
  Block& blockAround(CUdeviceptr address) const;
  std::shared_ptr<Memory> mirrorOf(const std::shared_ptr<Block>& block, ByteRange piece);
  void grantAccess(const Block& block) const;
  size_t granuleOf(CUdevice device) const;

  const Api* api_;
  Use use_;
  ByteRange range_;
  RangeSet freeWindows_;
  /// For blocks that are larger than a window.
  RangeSet freeStretches_;
  RangeSet unreserved_;
  RangeSet reserved_;
  std::map<CUdeviceptr, Block*> blocks_;
  /// The blocks that small allocations share, for each device.
  std::map<CUdevice, std::vector<std::weak_ptr<Block>>> slabs_;
  std::map<CUdevice, std::weak_ptr<Physical>> paddings_;
  std::map<CUdevice, std::set<CUdevice>> peers_;
};

}  // namespace twofold::cuda
