// Waiting between kernels and the host. Nothing can end a kernel from outside, so every wait has a
// time-out.
#pragma once

#include <chrono>
#include <thread>

#include <twofold/offload/atomic.h>

namespace twofold::offload {

/// Starts when it is made. Use it where it was made: the host and the GPU have different clocks.
class Timeout {
 public:
  explicit Timeout(std::chrono::nanoseconds length) : start_(now()), length_(length.count()) {}

  /// Spins until the condition holds, and gives false if the time ends first.
  template <class Condition>
  bool spinUntil(const Condition& condition) const {
    while (true) {
      const bool late = now() - start_ >= length_;
      if (condition()) return true;
      if (late) return false;
      if (TWOFOLD_ON_GPU) {
        detail::twofoldGpuPause();
      } else {
        std::this_thread::yield();
      }
    }
  }

 private:
  static int64_t now() {
    if (TWOFOLD_ON_GPU) return detail::twofoldGpuNanoseconds();
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  int64_t start_, length_;
};

/// A count that the host and kernels of any agent raise and wait for. Make it with makeFine.
/// Whoever sees an addition also sees what its thread wrote before it.
class Signal {
 public:
  /// Gives the count afterwards.
  uint64_t add(uint64_t amount = 1) {
    (TWOFOLD_ON_GPU ? byGpu_ : byCpu_).fetch_add(amount, std::memory_order::release);
    return value();
  }
  uint64_t value() const {
    return byGpu_.load(std::memory_order::acquire) + byCpu_.load(std::memory_order::acquire);
  }
  [[nodiscard]] bool waitFor(uint64_t atLeast, std::chrono::nanoseconds timeout) const {
    return Timeout(timeout).spinUntil([&] { return value() >= atLeast; });
  }

 private:
  // Across PCIe, the GPU's additions are not atomic with the CPU's.
  alignas(64) std::atomic<uint64_t> byCpu_ = 0;
  alignas(64) std::atomic<uint64_t> byGpu_ = 0;
};

}  // namespace twofold::offload
