// How one launch is protected: which code runs, what the shadow works on, and what is compared.
// The Planner decides all of it, and everything after the Planner only follows the plan.
#pragma once

#include <memory>
#include <vector>

#include "runtime/check/checker.h"
#include "runtime/config/fault_to_plant.h"
#include "runtime/config/strategy.h"
#include "runtime/kernels/rewritten_kernel.h"
#include "runtime/launch/chunking.h"
#include "runtime/memory/allocation.h"
#include "runtime/memory/checksum.h"

namespace twofold {

inline constexpr Variant kLocator{.wrapping = Wrapping::Grid, .instrument = Instrument::Locate};

/// What can show, after a mismatch, that an input which the replicas share is as it was before.
struct Witness {
  Evidence evidence = Evidence::Baseline;
  /// The duplicate, or the baseline's sums.
  std::shared_ptr<Memory> memory;
  /// The blocks of the baseline to sum before the launch.
  std::vector<BlockRange> toSum;
};

struct PlannedArgument : LaunchArgument {
  bool written = false;
  bool read = false;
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
  std::optional<Witness> witness;

  /// Other launches that use it must come wholly before or after.
  bool isModified() const { return written || !refreshes.empty(); }
};

/// Work whose code Twofold neither has nor changes, such as a call of a closed library.
struct UnchangedWork {
  /// Enqueues it once on each partition, with the arguments of each replica.
  std::function<void(Queue&, const std::array<DeviceArguments, 2>&)> enqueue;
  /// As a probe has found them.
  ReplicaUnits units;
};

/// A copy that a launch makes of an argument's region, for its RestorePoint.
struct Save {
  uint32_t argument = 0;
  /// As large as the allocation.
  std::shared_ptr<Memory> copy;
  /// May be null.
  std::shared_ptr<Memory> mirrorSums;
};

/// The shape of a launch's log of varying values: see control_block.h.
struct LogPlan {
  uint32_t pages = 0;
  size_t bytes = 0;
  /// See Parameter::Lead.
  uint32_t lead = 1;
  uint32_t patience = 0;
  /// It may wait for the program, which must then not wait for its verdict.
  bool mayWaitForProgram = false;
  std::shared_ptr<Memory> memory;
};

struct RestorePoint;

struct LaunchPlan {
  std::shared_ptr<ProgramKernel> kernel;
  uint64_t number = 0;
  Scheme scheme = Scheme::Diverse;
  Strategy strategy;
  /// Null if the kernel runs unchanged.
  const BuiltVariant* variant = nullptr;
  /// What was asked for.
  Variant shape;
  /// Only for a kernel that is not a RewrittenKernel.
  std::shared_ptr<const UnchangedWork> work;
  /// The kernel's, then any that it can only reach by following pointers.
  std::vector<PlannedArgument> arguments;
  /// As the program gave it.
  Grid originalGrid;
  /// The addresses whose mirrors lie at a fixed distance.
  ByteRange heap;
  Extent groupSize{};
  Chunking chunking;
  MailPlan mail;
  /// Only under Variant::logging.
  LogPlan log;
  /// The replicas take their chunks in different orders.
  bool stagger = false;
  /// See Parameter::Watches.
  bool watchesRecords = false;
  /// It may write through a pointer that leads out of the heap.
  bool mayEscape = false;
  /// It uses memory that the program can read, change or free without a call that Twofold follows.
  bool usesUnfollowedMemory = false;
  /// The shadow reads a mirror that it does not write.
  bool mirrorsAnInput = false;
  /// It reads memory that it writes, so which stores it makes may depend on timing even where the
  /// result does not. The shadow then keeps all of its stores, so that results can be compared.
  bool mayRace = false;
  /// Such a race may also change whether, or where, it stores.
  bool raceMayMoveStores = false;
  /// If a race does change its result, it can be run again with a log.
  bool canTurnToLog = false;
  /// A recovery would need short fingerprints, but the bundle does not have that form.
  bool lacksFingerprints = false;
  /// It may overwrite what it reads, so it can be run again only from a checkpoint or a restore
  /// point.
  bool inPlace = false;
  bool checkpointed = false;
  /// Other work may use its buffers meanwhile, so that no copy could be written back.
  bool isUnordered = false;
  /// Null unless it is one of a restore point's launches.
  std::shared_ptr<RestorePoint> restorePoint;
  size_t placeInHistory = 0;
  std::vector<Save> saves;
  const FaultSpec* fault = nullptr;
  bool faultIsSpent = false;
  Expectation expected;

  bool canRewind() const { return inPlace && restorePoint; }
  bool hasShadow() const { return strategy.comparison != Comparison::None; }
  bool usesFingerprints() const { return strategy.comparison == Comparison::Fingerprints; }
  /// Also beside a comparison of buffers.
  bool takesFingerprints() const { return !work && shape.takesFingerprints(); }
  bool comparesAddresses() const {
    return strategy.comparison != Comparison::Buffers || takesFingerprints();
  }
  /// Unchanged code, or code that only has faults added, runs whatever came before it.
  bool heedsHalt() const { return !work && strategy.placing != Placing::Unplaced; }
  Extent launchedGroupSize() const {
    return {groupSize[0] * (shape.pairsLanes() ? 2 : 1), groupSize[1], groupSize[2]};
  }
  /// Of one of the kernel's own arguments, as users know it.
  std::string argumentName(size_t index) const;
};

Reason refusedByDriver(const DriverError& error);

/// Makes the plan of a rewritten kernel self-placed, with the chunks that it has. Throws
/// Unprotectable.
void placeItself(LaunchPlan& plan, const DeviceInfo& device);

}  // namespace twofold
