// What an agent provides for the classes of twofold/offload/queue.h.
#pragma once

#include <atomic>

#include "offload/places.h"
#include "offload/serial_thread.h"

namespace twofold::offload::detail {

/// What a queue shares with its futures, which may outlive it.
struct Followers {
  /// For Future::then.
  SerialThread thread;
  /// The program has got an exception from the queue.
  std::atomic<bool> wereTold = false;
};

class Completion {
 public:
  explicit Completion(std::shared_ptr<Followers> ofQueue) : followers(std::move(ofQueue)) {}
  virtual ~Completion() = default;

  virtual void wait() = 0;
  virtual bool ready() = 0;

  const std::shared_ptr<Followers> followers;
};

class HostCompletion : public Completion {
 public:
  HostCompletion(std::shared_ptr<Followers> ofQueue, std::shared_future<void> end)
      : Completion(std::move(ofQueue)), end_(std::move(end)) {}

  // One shared_future is not for two threads.
  void wait() override { std::shared_future(end_).get(); }
  bool ready() override {
    return std::shared_future(end_).wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

 private:
  std::shared_future<void> end_;
};

/// From the start of the first row to the end of the last.
inline size_t spanOf(size_t bytes, size_t rows, size_t stride) {
  return (rows - 1) * stride + bytes;
}

/// The launches that it gets are within the limits of abi.h, but may be empty.
class QueueState {
 public:
  virtual ~QueueState() = default;

  virtual std::shared_ptr<Completion> launch(const Launch& launch) = 0;
  virtual std::shared_ptr<Completion> copy(void* to, const void* from, size_t bytes, Rows rows) = 0;
  /// Of the work so far.
  virtual std::shared_ptr<Completion> mark() = 0;
  virtual void after(const std::shared_ptr<Completion>& completion) = 0;
  /// Copies blocks of coarse-grained memory, or only notes that they change. The queue is idle.
  virtual void handOver(std::span<const std::shared_ptr<Place>> blocks, bool toDevice,
                        Contents contents) = 0;
  virtual void finish() = 0;
  virtual RunRecord record() const = 0;

  const std::shared_ptr<Followers> followers = std::make_shared<Followers>();
};

std::shared_ptr<QueueState> createCpuQueue(const Options& options);

/// The logical processors that this thread may run on.
std::vector<uint32_t> usableProcessors();

/// The name as a mangled symbol, so that it cannot be a word of PTX.
std::string symbolOf(const KernelName& name);

/// The address that the kernel holds at that offset.
uint64_t pointerAt(const Launch& launch, size_t offset);

/// Throws the UsageError for a pointer that an agent cannot follow.
[[noreturn]] void refusePointer(const Launch& launch, size_t offset, const std::string& why);

}  // namespace twofold::offload::detail
