// Decides how one launch is protected: which variant runs, what the shadow works on, and what is
// compared. Everything that differs between the schemes is decided here.
#pragma once

#include <memory>
#include <vector>

#include "runtime/kernels/protected_kernel.h"
#include "runtime/launch/chunking.h"

namespace twofold {

inline constexpr Variant kLocator{.wrapping = Wrapping::Grid, .instrument = Instrument::Locate};

struct PlannedArgument : LaunchArgument {
  bool written = false;
  /// The shadow works on the mirror. Otherwise it reads the original, or drops its stores.
  bool mirrored = false;
  /// The mirror is compared with the original afterwards.
  bool compared = false;
  /// The mirror will not match the original afterwards.
  bool leavesMirrorStale = false;
  /// It will, once the pages that the launch's atomics hit are copied.
  bool refreshesAtomics = false;
  /// What the shadow gets in place of `value`.
  DeviceArgument twin;
  /// The mirror of the region.
  DeviceArgument mirror;
  /// Parts of the region to copy to the mirror first, from the region's start.
  std::vector<ByteRange> refreshes;
};

struct LaunchPlan {
  std::shared_ptr<ProtectedKernel> kernel;
  uint64_t number = 0;
  Scheme scheme = Scheme::Diverse;
  Arrangement arrangement = Arrangement::SelfPlaced;
  /// Null if the unchanged kernel runs.
  const BuiltVariant* variant = nullptr;
  /// What was asked for.
  Variant shape;
  /// The kernel's, then any that it can only reach by following pointers.
  std::vector<PlannedArgument> arguments;
  /// As the program gave it.
  Grid originalGrid;
  /// The addresses whose mirrors lie at a fixed distance.
  ByteRange heap;
  Extent groupSize{};
  Chunking chunking;
  MailPlan mail;
  /// The replicas take their chunks in different orders.
  bool stagger = false;
  /// See Parameter::Watches.
  bool watchesRecords = false;
  /// It may write through a pointer that leads out of the heap.
  bool mayEscape = false;
  /// The shadow reads a mirror that it does not write.
  bool mirrorsAnInput = false;
  /// It may overwrite what it reads, so it can be run again only from a checkpoint.
  bool inPlace = false;
  bool checkpointed = false;
  const FaultSpec* fault = nullptr;
  bool faultIsSpent = false;
  DeviceInjector* injector = nullptr;
  Expectation expected;

  bool usesFingerprints() const { return shape.instrument == Instrument::Fingerprint; }
  /// The unchanged kernel, or one that only has faults added, runs whatever came before it.
  bool heedsHalt() const {
    return arrangement != Arrangement::BackToBack && arrangement != Arrangement::Single;
  }
  Extent launchedGroupSize() const {
    return {groupSize[0] * (shape.pairsLanes() ? 2 : 1), groupSize[1], groupSize[2]};
  }
};

/// Makes the plan self-placed, with the chunks that it has. Throws Unprotectable.
void placeItself(LaunchPlan& plan, const DeviceInfo& device);

/// Empty if running the unchanged kernel twice protects it.
std::string whyNotTwice(const KernelManifest& kernel);

/// For a caller that needs it to find the arguments. Throws Unprotectable.
const KernelManifest& manifestOf(Protector& protector, ProtectedKernel& kernel);

/// A PTX kernel's parameters are bytes, and the buffers among them follow: see AddressSource.
/// Throws Unprotectable.
std::vector<LaunchArgument> inPtxOrder(const std::vector<LaunchArgument>& given,
                                       const KernelManifest& manifest);

/// Creates the mirrors that the launch needs, but leaves `refreshes` to the caller. Throws
/// Unprotectable.
LaunchPlan planLaunch(Protector& protector, const std::shared_ptr<ProtectedKernel>& kernel,
                      std::vector<LaunchArgument> arguments, const Grid& grid, Scheme scheme,
                      uint64_t number);

}  // namespace twofold
