// Streams numbers through a running kernel. The host and the kernel use two rings at the same time,
// with the same code and plain std::atomic.
#include <array>
#include <cmath>
#include <cstdio>
#include <future>

#include <twofold/offload.h>

using namespace twofold::offload;
using namespace std::chrono_literals;

/// For one producer and one consumer. Each index has one writer, so loads and stores are enough.
template <class T, uint32_t Capacity>
class Ring {
 public:
  /// False at the time-out.
  bool push(T value, const Timeout& timeout) {
    const uint32_t tail = tail_.load(std::memory_order::relaxed);
    if (!timeout.spinUntil(
            [&] { return tail - head_.load(std::memory_order::acquire) < Capacity; }))
      return false;
    items_[tail % Capacity] = value;
    tail_.store(tail + 1, std::memory_order::release);
    return true;
  }

  std::optional<T> pop(const Timeout& timeout) {
    const uint32_t head = head_.load(std::memory_order::relaxed);
    if (!timeout.spinUntil([&] { return tail_.load(std::memory_order::acquire) != head; }))
      return std::nullopt;
    const T value = items_[head % Capacity];
    head_.store(head + 1, std::memory_order::release);
    return value;
  }

 private:
  alignas(64) std::atomic<uint32_t> head_ = 0;
  alignas(64) std::atomic<uint32_t> tail_ = 0;
  std::array<T, Capacity> items_{};
};

int main() try {
  constexpr int kCount = 2000;
  constexpr auto kPatience = 20s;
  Queue queue;
  const auto questions = makeFine<Ring<float, 64>>();
  const auto answers = makeFine<Ring<float, 64>>();

  auto producer = std::async(std::launch::async, [&] {
    const Timeout timeout(kPatience);
    for (int number = 0; number < kCount; ++number) {
      if (!questions->push(static_cast<float>(number * number), timeout)) return;
    }
  });
  auto consumer = std::async(std::launch::async, [&] {
    const Timeout timeout(kPatience);
    int right = 0;
    while (right < kCount && answers->pop(timeout) == static_cast<float>(right)) ++right;
    return right;
  });
  parallel_for(queue, 1, [=, in = questions.get(), out = answers.get()](auto /*item*/) {
    const Timeout timeout(kPatience);
    for (int count = 0; count < kCount; ++count) {
      const std::optional<float> square = in->pop(timeout);
      if (!square || !out->push(std::sqrt(*square), timeout)) return;
    }
  }).wait();

  producer.get();
  const int right = consumer.get();
  std::printf("%d of %d roots came back from %s through rings of 64\n", right, kCount,
              queue.agent().name().c_str());
  return right == kCount ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
