// Compares the program's memory with its mirror on the device, and makes one equal to the other. An
// address in the original counts as equal to its moved twin in the mirror. Its calls need the
// StateLock and may wait. Failures throw DriverError.
#pragma once

#include "device/cuda/heap.h"
#include "device/cuda/program.h"
#include "runtime/unchanged/commands.h"
#include "runtime/unchanged/reconcile.h"

namespace twofold::cuda {

/// As things were before any action.
struct Findings {
  uint64_t differingWords = 0;
  /// From the first differing word to the last.
  ByteRange differences;
  /// Of what the original and the mirror hold in those words.
  std::array<uint64_t, 2> differenceHashes{};
  /// A kernel that gets such memory can reach other memory through it.
  bool holdsAddresses = false;
  /// A differing word that holds no address, drawn by the seed. 0 if there is none.
  CUdeviceptr picked = 0;
  /// Of all of the original and of the mirror. Only with kHashContents.
  std::array<uint64_t, 2> contents{};
};

class Comparer {
 public:
  /// A comparison in some stream.
  class Pending {
   public:
    bool hasEnded() const;
    /// Once it has ended. Nothing unless all of it ran. Calls no driver and needs no lock.
    std::optional<Findings> findings() const;

   private:
    friend class Comparer;
    bool isPublished() const;

    const Api* api_ = nullptr;
    Owned<CUevent> end_;
    std::shared_ptr<Memory> onHost_;
    size_t offset_ = 0;
    uint64_t groups_ = 0;
    CUdeviceptr heap_ = 0;
  };

  Comparer(std::shared_ptr<CudaDevice> device, ByteRange heap);

  /// Gives it a known mismatch, and throws unless it finds that.
  void testItself(Heap& heap);

  size_t distance() const { return heap_.size; }
  /// Only words that point to such memory are taken for addresses.
  void noteInUse(ByteRange addresses);

  /// `actions` is a sum of reconcile::Action.
  std::shared_ptr<const Pending> enqueue(std::span<const Box> boxes, uint32_t actions,
                                         CUstream stream, uint64_t seed = 0);
  void enqueueRefresh(const Box& box, CUstream stream);
  /// On its own stream. Waits.
  Findings run(std::span<const Box> boxes, uint32_t actions = 0, uint64_t seed = 0);
  Findings run(std::span<const ByteRange> ranges, uint32_t actions = 0, uint64_t seed = 0);

  /// Its own, which spans the whole device.
  CUstream stream() const;
  Queue& queue() const { return *queue_; }
  std::shared_ptr<CudaKernel> kernel(const std::string& name) const;

 private:
  size_t groupsFor(const Box& box) const;
  void launch(const Box& box, uint32_t actions, uint64_t seed, size_t slotOffset,
              uint64_t allGroups, CUstream stream);

  std::shared_ptr<CudaDevice> device_;
  ByteRange heap_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<DeviceProgram> program_;
  std::shared_ptr<CudaKernel> reconcile_;
  std::shared_ptr<Memory> pages_;
  std::shared_ptr<Memory> slotsOnDevice_;
  std::shared_ptr<Memory> slotsOnHost_;
  /// One that only this holds is free.
  std::vector<std::shared_ptr<Pending>> slots_;
};

}  // namespace twofold::cuda
