// Where kernels run, and in which order. All of it may be used from several threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include <twofold/offload/range.h>
#include <twofold/options.h>

namespace twofold::offload {

class CoarseMemory;

/// The CPU, or the first CUDA device.
class TWOFOLD_API Agent {
 public:
  static Agent cpu() { return Agent(false); }
  static std::optional<Agent> gpu();
  /// The GPU if there is one.
  static Agent preferred() { return gpu().value_or(cpu()); }
  static std::vector<Agent> all();

  bool isGpu() const { return isGpu_; }
  std::string name() const;
  /// Its multiprocessors, or the logical processors that this process may use.
  size_t units() const;
  bool operator==(const Agent&) const = default;

 private:
  explicit Agent(bool isGpu) : isGpu_(isGpu) {}

  bool isGpu_;
};

/// What records, rules and planted faults call a kernel: a word, or its file and line.
struct KernelName {
  KernelName(const char* word) : text(word) {}
  KernelName(const std::string& word) : text(word) {}
  KernelName(const std::source_location& place) : text(place.file_name()), line(place.line()) {}

  std::string_view text;
  uint32_t line = 0;
};

namespace detail {

class Completion;
class QueueState;

/// Calls `body` for parts of [0, count), in parallel.
using Spread = void(uint64_t count, const std::function<void(uint64_t first, uint64_t end)>& body);
/// On oneTBB. It is linked into the program, so that no other user of Twofold depends on that.
Spread spreadOverThreads;

struct Launch {
  const KernelCode* code = nullptr;
  KernelName name;
  /// They start with the kernel.
  std::span<const std::byte> parameters = {};
  int dimensions;
  Extents range;
  std::optional<Extents> groupSize = {};
  size_t launchBytes = 0;
  Spread* spread = nullptr;
};

}  // namespace detail

/// The end of some work. Dropping it does not wait.
class TWOFOLD_API Future {
 public:
  /// Of nothing, and so ready.
  Future() = default;

  /// Returns once the work has ended and passed its check. Throws what it failed with, or what
  /// earlier work of its queue did.
  void wait() const;
  /// Whether wait() would return or throw at once. Once a protected launch on the GPU has ended,
  /// both wait for the verdicts on those behind it too.
  bool ready() const;
  /// Calls the function on another thread once the work has succeeded. Those of one queue run one
  /// at a time, in the order of these calls.
  Future then(std::function<void()> function) const;

 private:
  friend class Queue;
  explicit Future(std::shared_ptr<detail::Completion> completion)
      : completion_(std::move(completion)) {}

  std::shared_ptr<detail::Completion> completion_;
};

/// Whether a hand-over copies the data.
enum class Contents : uint8_t { Keep, Discard };

/// Repeats a copy. The strides lead from one row to the next, in bytes, and are below 2 GiB.
struct Rows {
  size_t count = 1;
  size_t toStride = 0;
  size_t fromStride = 0;
};

/// Runs its work in order. Once some has failed, later work fails too. The destructor waits, and
/// prints a failure that no wait has thrown.
class TWOFOLD_API Queue {
 public:
  explicit Queue(Agent agent = Agent::preferred(), Scheme scheme = Scheme::None);
  Queue(Agent agent, const Options& options);
  Queue(Queue&&) noexcept = default;
  Queue& operator=(Queue&& other) noexcept {
    std::swap(agent_, other.agent_);
    std::swap(scheme_, other.scheme_);
    std::swap(state_, other.state_);
    return *this;
  }
  ~Queue();

  Agent agent() const { return agent_; }
  Scheme scheme() const { return scheme_; }

  /// Later work waits for it. A queue of the GPU blocks here, unless the future is that of an
  /// unprotected queue of the GPU.
  void after(const Future& future);
  /// One side must be memory that this queue's kernels can reach. They must not overlap.
  Future copy(void* to, const void* from, size_t bytes, Rows rows = {});

  // These wait for this queue's earlier work, and for the copy. Other queues must be done with the
  // memory. Neither does anything if the memory is there already.
  void handToDevice(CoarseMemory& memory, Contents contents = Contents::Keep) {
    handOver(memory, true, contents);
  }
  void handToHost(CoarseMemory& memory, Contents contents = Contents::Keep) {
    handOver(memory, false, contents);
  }

  void finish();
  /// Launches that have no verdict yet count as unprotected or not at all, so call finish() first.
  RunRecord record() const;

  /// For parallel_for.
  Future submit(const detail::Launch& launch);

 private:
  void handOver(CoarseMemory& memory, bool toDevice, Contents contents);

  Agent agent_;
  Scheme scheme_;
  std::shared_ptr<detail::QueueState> state_;
};

}  // namespace twofold::offload
