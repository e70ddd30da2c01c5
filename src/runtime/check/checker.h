// The host's side of checker.cl. It fails closed: a launch passes only if its slot holds its own
// token and exactly the expected counts.
#pragma once

#include <memory>
#include <span>

#include "device/words.h"
#include "runtime/injection/planned_fault.h"

namespace twofold {

class DeviceInjector;

struct BuiltVariant {
  KernelManifest manifest;
  std::shared_ptr<DeviceKernel> code;
};

/// One of the program's launches. A number of 0 stands for Twofold's own work.
struct LaunchName {
  std::string_view kernel;
  uint64_t number = 0;
};

/// Where one launch reports.
struct LaunchSite {
  std::shared_ptr<Memory> control;
  std::shared_ptr<Memory> records;
  uint32_t slot = 0;
  uint32_t epoch = 0;
  uint32_t firstRecord = 0;
  LaunchName launch;
  /// Only for paired groups.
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

uint32_t blocksIn(size_t bytes);

class Checker {
 public:
  static std::string source(Language language);
  /// `program` is source(), built for the device. With an injector, `manifests` are its kernels'.
  Checker(Device& device, DeviceProgram& program, DeviceInjector* injector,
          std::span<const KernelManifest> manifests);

  uint32_t slotWords() const;
  /// With a side table and `slots` zeroed slots.
  std::shared_ptr<Memory> createControlBlock(std::span<const uint32_t> sides, uint32_t slots) const;
  std::shared_ptr<Memory> createRecords(uint32_t chunks) const;
  uint32_t slotOffset(uint32_t index) const;

  void checkRecords(Queue& queue, const LaunchSite& site, uint32_t chunks, bool selfPlaced) const;
  /// For the launches that watched their own records, in the slots from `first`'s up to `lastSlot`.
  void checkWatched(Queue& queue, const LaunchSite& first, uint32_t lastSlot,
                    uint32_t mostChunks) const;
  void compare(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
               const DeviceArgument& mirror, size_t bytes, uint32_t argument) const;
  void refresh(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
               const DeviceArgument& mirror, ByteRange range, uint32_t argument) const;
  /// Copies what lies between the launch's atomics: see Variant::boundAtomics.
  void refreshAtomics(Queue& queue, const LaunchSite& site, const DeviceArgument& original,
                      const DeviceArgument& mirror, ByteRange inHeap) const;

  /// Gives both comparators a known mismatch, and says whether they found it. Blocks.
  bool findsPlantedMismatch(Queue& queue) const;

 private:
  void launch(Queue& queue, const LaunchSite& site, Role role, uint32_t argument,
              const BuiltVariant& kernel, DeviceArguments arguments, const Grid& grid) const;
  void launchRecordCheck(Queue& queue, const LaunchSite& site, uint32_t chunks, bool ticketed,
                         size_t slots) const;
  Grid gridOver(size_t bytes) const;
  uint32_t shareBytes() const;

  Device* device_;
  DeviceInjector* injector_;
  uint32_t maskWords_;
  BuiltVariant checkRecords_;
  BuiltVariant compareBuffers_;
  BuiltVariant refreshMirror_;
  BuiltVariant refreshAtomics_;
};

}  // namespace twofold
