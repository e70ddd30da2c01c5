// Passes a stream of small items through one device function, in batches that follow their rate.
#pragma once

#include <twofold/session.h>

namespace twofold {

/// `void NAME(const Item* item, Result* result, const Context* context)`, on global memory. It must
/// return, write only its result, and use no barrier and no work-item id.
struct ItemFunction {
  /// OpenCL C, or on a CUDA device PTX for sm_70 or later.
  std::string source;
  std::string name;
  size_t itemBytes = 0;
  size_t resultBytes = 0;
  /// Change it only after Service::stop(). Without it, the function must not use its third
  /// argument.
  std::optional<Buffer> context;
  std::string buildOptions;
};

enum class Dispatch : uint8_t {
  /// Persistent where the device can and the session protects nothing, and otherwise per batch.
  Automatic,
  /// One launch serves all batches. It waits on the host, so no scheme can protect it.
  Persistent,
  /// A launch for each batch, under the session's scheme.
  PerBatch,
};

/// What becomes of the items for which a ring has no room.
enum class Overload : uint8_t {
  /// The caller keeps them, and submits them again.
  BackPressure,
  /// They are counted as lost.
  Drop,
};

/// Each has a ring. Items of high priority go first, and never wait for a batch to fill.
enum class Priority : uint8_t { Normal, High };

struct ServiceOptions {
  Dispatch dispatch = Dispatch::Automatic;
  Overload overload = Overload::BackPressure;
  /// Typical items, on which the constructor measures each batch size. Needed without `fixedBatch`.
  std::span<const std::byte> sample;
  std::optional<uint32_t> fixedBatch;
  /// The sizes to choose from are the powers of two up to this.
  uint32_t largestBatch = 1024;
  /// After this, a batch leaves although it is not full.
  std::chrono::microseconds longestWait{1000};
  /// How many items a ring holds from their submission until their results are collected.
  uint32_t capacity = 1 << 16;
  /// Work-groups, each with one batch at a time. Without it, as suits the device.
  std::optional<uint32_t> groups;
  std::optional<uint32_t> groupSize;
  /// How many groups the normal ring must leave free.
  uint32_t reservedGroups = 0;
  /// A persistent kernel ends by itself after about so long without a call. The next item starts
  /// it again.
  std::chrono::milliseconds silence{1000};
};

struct BatchThroughput {
  uint32_t size = 0;
  double itemsPerSecond = 0;
};

struct RingCounts {
  uint64_t accepted = 0;
  uint64_t dropped = 0;
  uint64_t collected = 0;
  uint64_t batches = 0;
};

struct ServiceStatus {
  /// Never Automatic.
  Dispatch dispatch = Dispatch::PerBatch;
  uint32_t groups = 0;
  /// Empty under a fixed batch.
  std::vector<BatchThroughput> throughputs;
  /// The number of normal items for which a batch now waits.
  uint32_t batch = 0;
  RingCounts normal;
  RingCounts high;
  /// How often the kernel was found to have ended for the host's silence.
  uint64_t timeOuts = 0;
};

/// Has no thread of its own: work moves, and the kernel hears of the host, in each call of
/// submit(), collect() or flush(). The session must stay where it is while the service lives.
class TWOFOLD_API Service {
 public:
  Service(Session& session, const ItemFunction& function, const ServiceOptions& options);
  Service(Service&&) noexcept;
  Service& operator=(Service&&) noexcept;
  ~Service();

  /// Copies in as many of the items as there is room for, and returns that number.
  size_t submit(std::span<const std::byte> items, Priority priority = Priority::Normal);
  /// Copies out the results that are ready, in the order of their items, and returns their number.
  /// Throws FaultDetected where Session::read would.
  size_t collect(std::span<std::byte> results, Priority priority = Priority::Normal);
  /// The items submitted so far no longer wait for their batches to fill.
  void flush();
  /// Waits for the batches under way, and frees the device. Nothing is lost: a later call that
  /// finds items waiting starts the kernel again.
  void stop();

  ServiceStatus status() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace twofold
