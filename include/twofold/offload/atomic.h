// Atomics that are cheaper than std::atomic, which always has the scope of the system.
#pragma once

#include <atomic>
#include <concepts>

#include <twofold/offload/item.h>

namespace twofold::offload {

/// Who may use an object at the same time.
enum class Scope : uint8_t { Group, Agent, System };

/// Like std::atomic_ref, with a scope, a minimum and a maximum. Relaxed unless told otherwise.
template <class T, Scope Among = Scope::Agent>
  requires(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8))
class AtomicRef {
  using Order = std::memory_order;

 public:
  explicit AtomicRef(T& object) : object_(&object) {}

  T load(Order order = Order::relaxed) const {
    T value;
    if (alone()) return *object_;
    __atomic_load(scoped(), &value, static_cast<int>(order));
    return value;
  }
  void store(T value, Order order = Order::relaxed) const {
    if (alone()) return static_cast<void>(replace(value));
    __atomic_store(scoped(), &value, static_cast<int>(order));
  }

  // These give the value before.
  T exchange(T value, Order order = Order::relaxed) const {
    T before;
    if (alone()) return replace(value);
    __atomic_exchange(scoped(), &value, &before, static_cast<int>(order));
    return before;
  }
  T add(T value, Order order = Order::relaxed) const {
    if (!alone()) return __atomic_fetch_add(scoped(), value, static_cast<int>(order));
    // Atomic sums of signed numbers wrap.
    if constexpr (std::integral<T>) {
      return replace(static_cast<T>(static_cast<uint64_t>(*object_) + value));
    } else {
      return replace(*object_ + value);
    }
  }
  T min(T value, Order order = Order::relaxed) const
    requires std::integral<T>
  {
    if (alone()) return replace(value < *object_ ? value : *object_);
    return __atomic_fetch_min(scoped(), value, static_cast<int>(order));
  }
  T max(T value, Order order = Order::relaxed) const
    requires std::integral<T>
  {
    if (alone()) return replace(value > *object_ ? value : *object_);
    return __atomic_fetch_max(scoped(), value, static_cast<int>(order));
  }

  /// If it fails, `expected` gets the value that it found.
  bool compareExchange(T& expected, T desired, Order order = Order::relaxed) const {
    return std::atomic_ref<T>(*scoped()).compare_exchange_strong(expected, desired, order);
  }

 private:
  /// On the CPU one thread runs a whole group.
  static bool alone() { return Among == Scope::Group && !TWOFOLD_ON_GPU; }
  T* scoped() const {
    return static_cast<T*>(detail::twofoldScoped(object_, static_cast<int>(Among)));
  }
  T replace(T value) const {
    const T before = *object_;
    *object_ = value;
    return before;
  }

  T* object_;
};

template <Scope Among = Scope::Agent, class T>
AtomicRef<T, Among> atomically(T& object) {
  return AtomicRef<T, Among>(object);
}

}  // namespace twofold::offload
