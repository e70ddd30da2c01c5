#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <sys/mman.h>
#include <sys/stat.h>

namespace twofold {

/// Owns a mapping. It needs no descriptor, so a program that closes all of its own cannot harm it.
class SharedMemory {
 public:
  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  SharedMemory& operator=(SharedMemory&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SharedMemory() {
    if (*this) munmap(bytes_.data(), bytes_.size());
  }

  // Each gives an empty one if it fails.
  static SharedMemory ofFile(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) return {};
    return {static_cast<size_t>(status.st_size), 0, descriptor};
  }
  static SharedMemory zeroed(size_t size) { return {size, MAP_ANONYMOUS, -1}; }

  std::span<std::byte> bytes() const { return bytes_; }
  explicit operator bool() const { return !bytes_.empty(); }

 private:
  SharedMemory(size_t size, int flags, int descriptor) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, descriptor, 0);
    if (memory != MAP_FAILED) bytes_ = {static_cast<std::byte*>(memory), size};
  }

  std::span<std::byte> bytes_;
};

}  // namespace twofold
