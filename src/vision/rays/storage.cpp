#include <cstdlib>

#include <sys/mman.h>
#include <twofold/offload/memory.h>
#include <twofold/rays/storage.h>

#include "support/arithmetic.h"

namespace twofold::rays {
namespace {

template <class Allocator>
std::shared_ptr<void> allocateWith(Allocator allocator, size_t bytes) {
  return {allocator.allocate(bytes),
          [=](std::byte* start) mutable { allocator.deallocate(start, bytes); }};
}

// On small pages, incoherent rays spend much of their time on translating addresses.
std::shared_ptr<void> allocateOnHost(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t alignment = bytes >= 4 * kHugePage ? kHugePage : offload::detail::kMaxAlignment;
  void* start = std::aligned_alloc(alignment, divideRoundingUp(bytes, alignment) * alignment);
  if (!start) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(start, bytes, MADV_HUGEPAGE);
  return {start, std::free};
}

}  // namespace

Storage::Storage(offload::Queue& queue, size_t bytes, Memory memory) : bytes_(bytes) {
  // Smaller allocations are not aligned for the widest records.
  bytes = std::max(bytes, offload::detail::kMaxAlignment);
  if (memory == Memory::Fine) {
    start_ = allocateWith(offload::FineAllocator<std::byte>(), bytes);
  } else if (queue.agent().isGpu()) {
    offload::CoarseMemory own(queue.agent());
    start_ = allocateWith(offload::CoarseAllocator<std::byte>(own), bytes);
    queue.handToDevice(own, offload::Contents::Discard);
  } else {
    start_ = allocateOnHost(bytes);
  }
}

}  // namespace twofold::rays
