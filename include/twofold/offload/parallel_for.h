#pragma once

#ifndef TWOFOLD_OFFLOAD
#error "kernels need Twofold's plugin: call twofold_enable_offload(TARGET) in CMake"
#endif

#include <twofold/offload/item.h>
#include <twofold/offload/queue.h>

namespace twofold::offload {
namespace detail {

template <class Kernel>
struct Parameters {
  Kernel kernel;
  Index range;
  uint32_t launchBytes;
};

// In kernels these stand in for memcmp and strlen, on which the standard library's templates rely.
extern "C" [[gnu::used]] inline int twofoldMemcmp(const unsigned char* left,
                                                  const unsigned char* right, size_t bytes) {
  for (size_t index = 0; index < bytes; ++index) {
    if (left[index] != right[index]) return left[index] - right[index];
  }
  return 0;
}

extern "C" [[gnu::used]] inline size_t twofoldStrlen(const char* text) {
  size_t length = 0;
  while (text[length] != '\0') ++length;
  return length;
}

// The plugin starts from the next three functions. They are never called as they stand.

template <class ItemType, class Kernel>
void runOnGpu(const Parameters<Kernel>* parameters, const Thread* thread) {
  const ItemType item(
      {parameters->range, thread->count, thread->size, thread->group, parameters->launchBytes},
      thread->local);
  if (requires { item.barrier(); } || item.inRange()) parameters->kernel(item);
}

/// Takes the place of twofoldResume, once its barriers return the next phase.
template <class ItemType, class Kernel>
uint32_t runOnCpu(const Kernel* kernel, const Group* group, std::byte* /*memory*/,
                  std::byte* /*frames*/, uint32_t /*phase*/, int /*index*/, int x, int y, int z) {
  const ItemType item(*group, {x, y, z});
  (*kernel)(item);
  return kStartOrEnd;
}

inline uint32_t sweep(const void* __restrict kernel, const Group* __restrict group,
                      std::byte* __restrict memory, std::byte* __restrict frames, uint32_t phase) {
  const int width = group->items.x;
  const int height = group->items.y;
  uint32_t inAny = 0;
  uint32_t inAll = UINT32_MAX;
  for (int z = 0; z < group->items.z; ++z) {
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const int index = (z * height + y) * width + x;
        const uint32_t next = twofoldResume(kernel, group, memory, frames, phase, index, x, y, z);
        inAny |= next;
        inAll &= next;
      }
    }
  }
  return inAny == inAll ? inAny : kDiverged;
}

template <class ItemType, class Kernel>
Future launch(Queue& queue, const Kernel& kernel, Launch launch) {
  static_assert(
      std::is_trivially_copy_constructible_v<Kernel> && std::is_trivially_destructible_v<Kernel>,
      "a kernel is copied byte by byte: capture a pointer or a span, not a container");
  static_assert(sizeof(Kernel) <= 2048 && alignof(Kernel) <= kMaxGroupAlignment,
                "a kernel may capture 2,048 bytes, aligned to 64: put the rest behind a pointer");
  static_assert(std::is_invocable_v<const Kernel&, const ItemType&>,
                "a kernel takes one item, and is not mutable: [=](auto item) { ... }");
  const auto extent = [&](size_t axis) { return static_cast<int>(launch.range[axis]); };
  const Parameters<Kernel> parameters{
      kernel, {extent(0), extent(1), extent(2)}, static_cast<uint32_t>(launch.launchBytes)};
  launch.code = twofoldKernel(&parameters, reinterpret_cast<void*>(&runOnGpu<ItemType, Kernel>),
                              reinterpret_cast<void*>(&runOnCpu<ItemType, Kernel>), &sweep);
  launch.parameters = std::as_bytes(std::span(&parameters, 1));
  launch.spread = spreadOverThreads;
  return queue.submit(launch);
}

}  // namespace detail

// NOLINTBEGIN(readability-identifier-naming): as in SYCL and oneTBB

/// Calls `kernel(Item)` for each item, in any order, and does not wait. An empty range runs
/// nothing, but gets the kernel ready. Throws UsageError if the range is too large, or if the
/// kernel holds a pointer that the agent cannot follow.
template <int Dimensions, class Kernel>
Future parallel_for(Queue& queue, const Range<Dimensions>& range, const Kernel& kernel,
                    KernelName name = std::source_location::current()) {
  return detail::launch<Item<Dimensions>>(
      queue, kernel, {.name = name, .dimensions = Dimensions, .range = range.extents});
}

template <class Kernel>
Future parallel_for(Queue& queue, std::integral auto count, const Kernel& kernel,
                    KernelName name = std::source_location::current()) {
  return parallel_for(queue, Range(count), kernel, name);
}

/// Calls `kernel(GroupItem)` for each item of each group.
template <int Dimensions, class Kernel>
Future parallel_for(Queue& queue, const Groups<Dimensions>& groups, const Kernel& kernel,
                    KernelName name = std::source_location::current()) {
  return detail::launch<GroupItem<Dimensions>>(queue, kernel,
                                               {.name = name,
                                                .dimensions = Dimensions,
                                                .range = groups.range,
                                                .groupSize = groups.size,
                                                .launchBytes = groups.launchBytes});
}

// NOLINTEND(readability-identifier-naming)

}  // namespace twofold::offload
