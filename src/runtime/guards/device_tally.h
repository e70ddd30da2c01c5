// Where kernels that verify on the device report. It fails closed: they must have counted exactly
// as much right as they were given.
#pragma once

#include <utility>

#include "device/device.h"

namespace twofold {

class DeviceTally {
 public:
  struct Failure {
    /// Nothing, if the kernels found no wrong one, but did not count all.
    std::optional<uint32_t> firstWrong;
  };

  static constexpr size_t kBytes = 2 * sizeof(uint32_t);

  DeviceTally(Device& device, Queue& queue) : memory_(device.allocate(kBytes, {})) { clear(queue); }

  /// The argument for a kernel that is to find `count` more right.
  DeviceArgument expect(size_t count) {
    expected_ += static_cast<uint32_t>(count);
    unread_ = true;
    return memory_;
  }

  bool isUnread() const { return unread_; }

  /// Blocks. All kernels that got it must have ended, or be in this queue.
  std::optional<Failure> read(Queue& queue) {
    std::array<uint32_t, 2> words{};
    queue.read(*memory_, 0, std::as_writable_bytes(std::span(words)));
    unread_ = false;
    const auto [right, notFirstWrong] = words;
    if (right == expected_ && notFirstWrong == 0) return std::nullopt;
    clear(queue);
    return notFirstWrong == 0 ? Failure{} : Failure{~notFirstWrong};
  }

 private:
  void clear(Queue& queue) {
    queue.zero(*memory_, 0, kBytes);
    queue.finish();
    expected_ = 0;
  }

  std::shared_ptr<Memory> memory_;
  uint32_t expected_ = 0;
  bool unread_ = false;
};

}  // namespace twofold
