// Calls from a kernel to the host.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <variant>

#include <twofold/offload/signal.h>

namespace twofold::offload {
namespace detail {

class TWOFOLD_API HostService {
 public:
  /// Where there is a GPU, a thread keeps calling `poll`, which says whether it found work.
  explicit HostService(std::function<bool()> poll);
  ~HostService();

  /// One at a time.
  void call(void (*function)(void*), void* argument) noexcept;
  std::exception_ptr firstError() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace detail

template <class Signature>
class HostFunction;

/// Make it with makeFine, and keep it until the kernels that call it have ended. Calls run one at a
/// time, and must not wait for the queue of their caller.
template <class Result, class... Arguments>
class HostFunction<Result(Arguments...)> {
  using Value = std::conditional_t<std::is_void_v<Result>, std::monostate, Result>;
  static_assert((std::is_trivially_copyable_v<Value> && ... &&
                 std::is_trivially_copyable_v<Arguments>),
                "arguments and results are copied byte by byte");

 public:
  /// The GPU waits for an answer no longer than `timeout`. A late call may still be made.
  explicit HostFunction(std::function<Result(Arguments...)> function,
                        std::chrono::nanoseconds timeout = std::chrono::seconds(1))
      : timeout_(timeout), function_(std::move(function)), service_([this] { return poll(); }) {}

  /// Gives nothing if the time ran out or the function threw.
  [[nodiscard]] std::optional<Value> call(Arguments... arguments) {
    if (TWOFOLD_ON_GPU) return askHost(arguments...);
    Message message{this, {arguments...}, std::nullopt};
    service_.call(answer, &message);
    return message.result;
  }

  /// The first exception that the function threw, or null.
  std::exception_ptr firstError() const { return service_.firstError(); }

 private:
  static constexpr uint32_t kSlots = 64;

  struct Message {
    HostFunction* function;
    std::tuple<Arguments...> arguments;
    std::optional<Value> result;
  };

  // Only one side writes each word, since PCIe has no atomics between them.
  struct Slot {
    alignas(64) uint32_t taken = 0;
    std::atomic<uint32_t> asked = 0;
    alignas(64) std::atomic<uint32_t> answered = 0;
    Message message{};
  };

  static void answer(void* pointer) {
    auto& message = *static_cast<Message*>(pointer);
    message.result.reset();
    if constexpr (std::is_void_v<Result>) {
      std::apply(message.function->function_, message.arguments);
      message.result.emplace();
    } else {
      message.result = std::apply(message.function->function_, message.arguments);
    }
  }

  bool poll() {
    bool found = false;
    for (Slot& slot : slots_) {
      const uint32_t asked = slot.asked.load(std::memory_order::acquire);
      if (asked == slot.answered.load(std::memory_order::relaxed)) continue;
      service_.call(answer, &slot.message);
      slot.answered.store(asked, std::memory_order::release);
      found = true;
    }
    return found;
  }

  std::optional<Value> askHost(Arguments... arguments) {
    using enum std::memory_order;
    const Timeout timeout(timeout_);
    Slot& slot = slots_[atomically(nextSlot_).add(1) % kSlots];
    if (!timeout.spinUntil([&] { return atomically(slot.taken).exchange(1, acquire) == 0; }))
      return std::nullopt;
    uint32_t asked = slot.asked.load(relaxed);
    const auto isAnswered = [&] { return slot.answered.load(acquire) == asked; };
    std::optional<Value> result;
    // The caller before may have given up.
    if (timeout.spinUntil(isAnswered)) {
      slot.message.function = this;
      slot.message.arguments = {arguments...};
      slot.asked.store(++asked, release);
      if (timeout.spinUntil(isAnswered)) result = slot.message.result;
    }
    atomically(slot.taken).store(0, release);
    return result;
  }

  Slot slots_[kSlots];
  uint32_t nextSlot_ = 0;
  std::chrono::nanoseconds timeout_;
  std::function<Result(Arguments...)> function_;
  /// Last, so that its thread ends first.
  detail::HostService service_;
};

}  // namespace twofold::offload
