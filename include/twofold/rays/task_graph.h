// Streams batches through stages, each on a processor and in a memory of its choice.
#pragma once

#include <array>
#include <mutex>

#include <twofold/rays/storage.h>

namespace twofold::rays {

/// Where a stage runs, and where its batch lies meanwhile.
struct Site {
  bool operator==(const Site&) const = default;

  offload::Agent agent = offload::Agent::cpu();
  /// The rays for each work-item: 1, 4 or 8.
  int width = 1;
  Memory memory = Memory::Coarse;
};

/// A queue for each processor, opened at its first use.
class Queues {
 public:
  explicit Queues(Options options = {.scheme = Scheme::None}) : options_(std::move(options)) {}

  offload::Queue& of(offload::Agent agent);
  /// Of all that were opened.
  RunRecord record() const;

 private:
  Options options_;
  mutable std::mutex mutex_;
  std::array<std::optional<offload::Queue>, 2> queues_;
};

/// A part of the stream. Stages may change the last three, and edges may test them.
struct Batch {
  size_t first = 0;
  uint32_t size = 0;
  /// How many items of its buffers are in use.
  uint32_t live = 0;
  uint32_t pass = 0;
  uint32_t bounce = 0;
};

/// A time in which a processor worked for a batch, in seconds from the start of the run.
struct Span {
  /// A stage's name, or "copy".
  std::string stage;
  size_t batch;
  bool onGpu;
  double start, end;
};

struct Streaming {
  /// Batches are smaller if that many would not fit.
  uint32_t batchSize = 1 << 16;
  /// For the buffers of all batches under way, in all memories.
  size_t bytesInFlight = size_t{512} << 20;
};

class TaskGraph {
 public:
  enum class BufferId : size_t {};
  enum class StageId : size_t {};

  /// A stage's turn with a batch.
  struct Task {
    /// Null unless the stage lists the buffer.
    template <class T = void>
    T* buffer(BufferId id) const {
      return static_cast<T*>(buffers.at(static_cast<size_t>(id)));
    }

    offload::Queue& queue;
    int width;
    Batch& batch;
    std::vector<void*> buffers;
  };

  struct Stage {
    std::string name;
    Site site;
    /// What it reads is first copied to its memory, if it was last written elsewhere.
    std::vector<BufferId> reads, writes;
    /// Launches kernels. The graph waits for them.
    std::function<void(const Task&)> run;
  };

  /// Each batch has its own, with room for a multiple of kItemMultiple items.
  BufferId addBuffer(size_t bytesForItem);
  /// Batches start at the first.
  StageId addStage(Stage stage);
  /// A batch follows the first edge whose condition holds, and ends if none does. Cycles are fine.
  void connect(StageId from, StageId to, std::function<bool(const Batch&)> condition = nullptr);

  /// Takes `items` through the graph, and gives the timeline. A processor runs one stage at a time,
  /// while the other works on another batch. Throws what a stage threw, or UsageError if not even
  /// kItemMultiple items fit the limit. Buffers are kept for the next run.
  std::vector<Span> run(Queues& queues, size_t items, const Streaming& streaming);
  size_t bytesHeld() const;

  static constexpr uint32_t kItemMultiple = 64;
  static constexpr uint32_t kMaxBatch = 1 << 24;

 private:
  class Run;

  struct Edge {
    StageId from, to;
    std::function<bool(const Batch&)> condition;
  };

  /// For each buffer, its bytes in the CPU's, the GPU's and the fine-grained memory.
  using Slot = std::vector<std::array<Storage, 3>>;

  /// Gives the size of a batch.
  uint32_t allocate(Queues& queues, size_t items, const Streaming& streaming);

  std::vector<size_t> bytesForItem_;
  std::vector<Stage> stages_;
  std::vector<Edge> edges_;
  std::vector<Slot> slots_;
  uint32_t capacity_ = 0;
};

}  // namespace twofold::rays
