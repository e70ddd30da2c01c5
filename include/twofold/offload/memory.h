// Memory that has the same addresses on the host and on the GPU, so that pointers in it stay valid.
#pragma once

#include <memory>
#include <new>
#include <vector>

#include <twofold/offload/queue.h>

namespace twofold::offload {
namespace detail {

class Pool;

inline constexpr size_t kMaxAlignment = 256;

/// A null pool stands for fine-grained memory.
TWOFOLD_API void* allocate(Pool* pool, size_t count, size_t size, size_t alignment);
TWOFOLD_API void deallocate(Pool* pool, void* address, size_t bytes, size_t alignment) noexcept;

}  // namespace detail

/// Memory on an agent, which all changes hands at once: see Queue::handToDevice. It starts with the
/// host. While the device has it, the host reads what it handed over, and must not write:
/// handToHost throws rather than overwrite that. Copies refer to the same memory, which lives as
/// long as any of them or of its allocators.
class TWOFOLD_API CoarseMemory {
 public:
  explicit CoarseMemory(Agent agent);

  bool isOnDevice() const;
  bool operator==(const CoarseMemory&) const = default;

 private:
  friend class Queue;
  template <class T>
  friend class CoarseAllocator;

  std::shared_ptr<detail::Pool> pool_;
};

// NOLINTBEGIN(readability-identifier-naming): the standard's names

/// Memory of the host that the GPU uses in place, also at the same time. What takes 256 bytes or
/// more is aligned to that, here and in coarse-grained memory.
template <class T>
class FineAllocator {
 public:
  using value_type = T;

  FineAllocator() = default;
  template <class Other>
  FineAllocator(const FineAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    static_assert(alignof(T) <= detail::kMaxAlignment);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    return static_cast<T*>(detail::allocate(nullptr, count, sizeof(T), alignof(T)));
  }
  void deallocate(T* address, size_t count) noexcept {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    detail::deallocate(nullptr, static_cast<void*>(address), count * sizeof(T), alignof(T));
  }
  bool operator==(const FineAllocator&) const = default;
};

/// Allocating throws UsageError while the device has the memory.
template <class T>
class CoarseAllocator {
 public:
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;

  CoarseAllocator(CoarseMemory memory) : memory_(std::move(memory)) {}
  // Without moves, since a container that was moved from must still be able to allocate.
  CoarseAllocator(const CoarseAllocator&) = default;
  CoarseAllocator& operator=(const CoarseAllocator&) = default;
  template <class Other>
  CoarseAllocator(const CoarseAllocator<Other>& other) : memory_(other.memory()) {}

  const CoarseMemory& memory() const { return memory_; }
  T* allocate(size_t count) {
    static_assert(alignof(T) <= detail::kMaxAlignment);
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return static_cast<T*>(detail::allocate(pool(), count, sizeof(T), alignof(T)));
  }
  void deallocate(T* address, size_t count) noexcept {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    detail::deallocate(pool(), static_cast<void*>(address), count * sizeof(T), alignof(T));
  }
  bool operator==(const CoarseAllocator&) const = default;

 private:
  detail::Pool* pool() const { return memory_.pool_.get(); }

  CoarseMemory memory_;
};

// NOLINTEND(readability-identifier-naming)

template <class T>
using FineVector = std::vector<T, FineAllocator<T>>;
template <class T>
using CoarseVector = std::vector<T, CoarseAllocator<T>>;

template <class Allocator>
struct Deleter {
  void operator()(Allocator::value_type* object) {
    std::destroy_at(object);
    allocator.deallocate(object, 1);
  }

  Allocator allocator;
};

namespace detail {

template <class Allocator, class... Arguments>
auto makeWith(Allocator allocator, Arguments&&... arguments) {
  auto* object = allocator.allocate(1);
  try {
    std::construct_at(object, std::forward<Arguments>(arguments)...);
  } catch (...) {
    allocator.deallocate(object, 1);
    throw;
  }
  return std::unique_ptr<typename Allocator::value_type, Deleter<Allocator>>(object, {allocator});
}

}  // namespace detail

/// Like std::make_unique, for an object that a kernel gets a pointer to.
template <class T, class... Arguments>
auto makeFine(Arguments&&... arguments) {
  return detail::makeWith(FineAllocator<T>(), std::forward<Arguments>(arguments)...);
}

template <class T, class... Arguments>
auto makeCoarse(const CoarseMemory& memory, Arguments&&... arguments) {
  return detail::makeWith(CoarseAllocator<T>(memory), std::forward<Arguments>(arguments)...);
}

}  // namespace twofold::offload
