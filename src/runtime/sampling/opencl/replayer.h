// Runs samples again on their copies, in a queue of its own that never waits for the program's
// commands. The kernel runs as the program built it, or rewritten so that it keeps to chosen units.
//
// Its calls need the StateLock, may wait, and are not for two threads at once. Failures throw
// DriverError.
#pragma once

#include "device/opencl/queue.h"
#include "runtime/launch/launch_plan.h"
#include "runtime/sampling/opencl/sample.h"
#include "runtime/units/units.h"

namespace twofold::opencl {

/// Sums of one term for each word that a launch can write. The first two cover the buffers without
/// atomics, and the last two the others.
using Digest = std::array<uint32_t, 4>;

/// Words on their way to the host.
class Download {
 public:
  Download(const Api& api, cl_command_queue queue, Memory& memory, size_t first, size_t count);
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  ~Download();

  const EventHandle& event() const { return event_; }
  /// Waits for them, but not for ever.
  const std::vector<uint32_t>& words() const;

 private:
  const Api* api_;
  std::unique_ptr<std::vector<uint32_t>> words_;
  EventHandle event_;
};

/// A fault of Options::fault, which flips a bit in what a replay has written.
struct PlantedFault {
  uint32_t bit = 0;
  /// It hits every run that may use this unit. Without one, only the first replay.
  std::optional<uint32_t> unit;
  /// Otherwise each run has the next bit flipped.
  bool keepsItsBit = false;
};

class Replayer {
 public:
  /// The first replay of a sample.
  struct FirstReplay {
    Digest ofProgram() const;
    Digest ofReplay() const;

    std::unique_ptr<Download> digests;
    std::vector<EventHandle> commands;
    std::vector<EventHandle> kernels;
  };

  /// A sample and how it is replayed.
  struct Subject {
    Sample sample;
    /// Nothing if the kernel cannot place itself.
    std::optional<LaunchPlan> plan;
    std::optional<PlantedFault> fault;
  };

  static constexpr Variant kSelfPlaced{.instrument = Instrument::None, .twinInputs = true};
  /// For the replayer's own commands, which only a kernel of the program's can hold up.
  static constexpr std::chrono::seconds kPatience{30};

  /// Empty if replays can be kept to units.
  static std::string whyUnitsAreUnknown(const DeviceInfo& device);

  /// `programsQueue` only says which context and device are meant.
  Replayer(OpenClDevice& device, cl_command_queue programsQueue, KernelStore& store,
           Checker& checker, Units& units);

  /// Both are empty where units are unknown. Quarantined units are on the second.
  const ReplicaUnits& sides() const { return sides_; }
  /// Gives the subject a plan, if its kernel and its grid allow one.
  void planPlacement(Subject& subject) const;

  /// With a plan, replays take the two sides in turn, or that of a planted fault's unit.
  FirstReplay enqueueFirst(Subject& subject);

  // These wait for their run.
  Digest runUnchanged(Subject& subject);
  /// Runs the chunks from `first` up to `end` of the plan. No units stand for any. Nothing if the
  /// run was not shown to keep to the units.
  std::optional<Digest> runOn(Subject& subject, std::span<const uint32_t> units, uint32_t first,
                              uint32_t end);
  Digest digestOfInputs(const Sample& sample);
  /// Enqueues what changes the local and private memory that the next run finds.
  void leaveJunk();

 private:
  std::shared_ptr<Memory> sideTableFor(std::span<const uint32_t> units) const;
  void prepareSite(const LaunchPlan& plan, Memory* sideTable, uint32_t firstChunk);
  bool keptTo(std::span<const uint32_t> units, uint32_t first, uint32_t end);
  void restore(const Sample& sample);
  void plantIfHit(Subject& subject, std::span<const uint32_t> units, bool isFirst);
  void enqueueDigest(const Sample& sample, size_t place);
  Digest awaitDigest(const Sample& sample);
  std::unique_ptr<Download> download(Memory& memory, size_t first, size_t count) const;

  OpenClDevice* device_;
  Checker* checker_;
  QueueHandle handle_;
  OpenClQueue queue_;
  std::shared_ptr<DeviceKernel> addToDigest_;
  std::shared_ptr<DeviceKernel> flipBit_;
  std::shared_ptr<DeviceKernel> leaveJunk_;
  std::shared_ptr<DeviceKernel> leaveJunkOnStack_;
  std::shared_ptr<Memory> digests_;
  ReplicaUnits sides_;
  std::array<std::shared_ptr<Memory>, 2> sideTables_;
  LaunchSite site_;
  uint32_t recordedChunks_ = 0;
  size_t replays_ = 0;
  uint32_t junk_ = 0;
};

}  // namespace twofold::opencl
