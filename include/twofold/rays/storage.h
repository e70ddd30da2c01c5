#pragma once

#include <memory>
#include <span>

#include <twofold/offload/queue.h>

namespace twofold::rays {

enum class Memory : uint8_t {
  /// The processor's own.
  Coarse,
  /// The host's, which the GPU uses in place.
  Fine,
};

/// Uninitialised bytes that the kernels of a queue can reach. Copies refer to the same bytes.
class Storage {
 public:
  Storage() = default;
  Storage(offload::Queue& queue, size_t bytes, Memory memory = Memory::Coarse);

  template <class Range>
  static Storage copyOf(offload::Queue& queue, const Range& values) {
    const auto bytes = std::as_bytes(std::span(values));
    Storage storage(queue, bytes.size());
    queue.copy(storage.as(), bytes.data(), bytes.size()).wait();
    return storage;
  }

  template <class T = void>
  T* as() const {
    return static_cast<T*>(start_.get());
  }
  size_t size() const { return bytes_; }

 private:
  std::shared_ptr<void> start_;
  size_t bytes_ = 0;
};

}  // namespace twofold::rays
