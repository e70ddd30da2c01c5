// A checkpoint of memory on which the replicas agreed, and all that was done to that memory since.
// While it is whole, a mismatch can be replayed. The StateLock guards it.
#pragma once

#include <deque>

#include "runtime/unchanged/launch_log.h"
#include "runtime/unchanged/mirror_map.h"
#include "runtime/unchanged/store.h"

namespace twofold::cuda {

class History {
 public:
  /// Data that came from outside, and where the store has it.
  struct Arrival {
    ByteRange range;
    size_t offset = 0;
  };
  /// Data that left. A replay that gives other data there is not the run that the program saw.
  struct Departure {
    Box box;
    uint64_t hash = 0;
  };
  using Commands = std::shared_ptr<const std::vector<Command>>;
  /// Its number in the log.
  struct Launch {
    size_t number = 0;
  };
  using Step = std::variant<Launch, Commands, Arrival, Departure>;

  explicit History(Store store) : store_(std::move(store)) {}

  bool isWhole() const { return isWhole_; }
  /// Whether it should begin anew.
  bool isFull() const;
  /// Enqueues the checkpoint. The store must hold that, and its rest is for arrivals.
  void begin(Ranges memory, CUstream stream);
  void end();
  Store& store() { return store_; }
  const Store& store() const { return store_; }

  // These do nothing unless it is whole.
  void add(Step step);
  void add(const Command& command);
  void add(const KernelCommand& launch);
  bool hasRoomFor(const Box& arrival) const;
  /// Enqueues a copy of what has arrived. There must be room.
  void addArrival(ByteRange range, CUstream stream);
  /// For memory that the program frees. Says whether it could be kept.
  bool keep(const MemoryEntry& freed);

  /// Enqueues what gives the originals the contents of the checkpoint. Later memory began as zeros.
  void rewind(const Api& api, const RangeSet& memory, CUstream stream) const;
  void repeat(const Arrival& arrival, CUstream stream) const;
  const std::deque<Step>& steps() const { return steps_; }
  KernelCommand commandOf(Launch launch) const { return launches_.at(launch.number); }
  const std::vector<MemoryEntry>& freed() const { return freed_; }

 private:
  Store store_;
  bool isWhole_ = false;
  Ranges saved_;
  size_t stored_ = 0;
  std::deque<Step> steps_;
  LaunchLog launches_;
  size_t stepBytes_ = 0;
  std::vector<MemoryEntry> freed_;
  size_t freedBytes_ = 0;
};

}  // namespace twofold::cuda
