// The host's side of checker.cl. It fails closed: a launch passes only if its slot holds its own
// token and exactly the expected counts.
#pragma once

#include <memory>
#include <span>

#include "device/words.h"
#include "runtime/check/command_observer.h"
#include "runtime/kernels/own_kernels.h"

namespace twofold {

/// Where one launch reports.
struct LaunchSite {
  std::shared_ptr<Memory> control;
  std::shared_ptr<Memory> records;
  uint32_t slot = 0;
  uint32_t epoch = 0;
  uint32_t firstRecord = 0;
  LaunchName launch;
  /// Through which paired groups send each other their stores. Null for other launches.
  std::shared_ptr<Memory> mail;
};

struct Expectation {
  uint32_t chunks = 0;
  /// Modulo 2^32.
  uint32_t blocks = 0;
  bool selfPlaced = false;
  bool disjointUnits = false;
};

enum class Verdict : uint8_t {
  Agreed,
  /// A side got no group. The launch can be resumed.
  Unfinished,
  /// The replicas agree, but a unit ran both.
  SharedUnit,
  Mismatch,
  // Agreement could not be shown.
  NeverRan,
  Malformed,
  Unchecked,
};

Verdict judge(std::span<const uint32_t> slot, uint32_t epoch, const Expectation& expected);

/// The launches behind such a one were not halted.
inline bool passes(Verdict verdict) {
  return verdict == Verdict::Agreed || verdict == Verdict::SharedUnit;
}

uint32_t blocksIn(size_t bytes);

class Checker {
 public:
  Checker(Device& device, KernelStore& store, CommandObserver& observer);

  /// Builds its kernels, unless that is done. Call it before any other call that takes a queue.
  /// May wait.
  void prepare();
  OwnKernels& kernels() { return placed_; }
  Device& device() const { return *device_; }
  CommandObserver& observer() const { return *observer_; }

  uint32_t slotWords() const;
  /// With a side table and `slots` zeroed slots.
  std::shared_ptr<Memory> createControlBlock(std::span<const uint32_t> sides, uint32_t slots) const;
  std::shared_ptr<Memory> createRecords(uint32_t chunks) const;
  uint32_t slotOffset(uint32_t index) const;

  void checkRecords(Queue& queue, const LaunchSite& site, uint32_t chunks, bool selfPlaced) const;
  /// For the launches that compared their own records, in the slots from `first`'s up to
  /// `lastSlot`.
  void checkDeferred(Queue& queue, const LaunchSite& first, uint32_t lastSlot,
                     uint32_t mostChunks) const;
  void compare(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
               const DeviceArgument& mirror, size_t bytes, uint32_t argument) const;
  void refresh(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
               const DeviceArgument& mirror, ByteRange range, uint32_t argument) const;
  /// Copies what lies between the launch's atomics: see Variant::boundAtomics.
  void refreshAtomics(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
                      const DeviceArgument& mirror, ByteRange inHeap) const;

  /// Call before trusting `launches` more verdicts. At first, and now and then, it gives both
  /// comparators a known mismatch and waits to see that they find it.
  bool isAlive(Queue& queue, size_t launches);

 private:
  struct Kernels {
    BuiltVariant checkRecords;
    BuiltVariant compareBuffers;
    BuiltVariant refreshMirror;
    BuiltVariant refreshAtomics;
  };

  bool findsPlantedMismatch(Queue& queue) const;
  void launch(Queue& queue, const LaunchSite& site, Role role, uint32_t argument,
              const BuiltVariant& kernel, DeviceArguments arguments, const Grid& grid) const;
  void launchRecordCheck(Queue& queue, const LaunchSite& site, uint32_t chunks, bool ticketed,
                         size_t slots) const;
  Grid gridOver(size_t bytes) const;
  uint32_t shareBytes() const;

  Device* device_;
  KernelStore* store_;
  CommandObserver* observer_;
  uint32_t maskWords_;
  std::optional<Kernels> kernels_;
  OwnKernels placed_;
  size_t launchesUntilSelfTest_ = 0;
};

}  // namespace twofold
