#include <array>
#include <utility>

#include <twofold/image/context.h>
#include <twofold/offload/memory.h>

#include "support/arithmetic.h"
#include "support/text.h"

namespace twofold::image {
namespace detail {
namespace {

// A line of the GPU's cache.
constexpr size_t kRowAlignment = 128;

struct Block {
  std::shared_ptr<std::byte> bytes;
  size_t size = 0;
};

/// Its contents are undefined. For a GPU it takes no pages of the host.
Block allocateOnDevice(offload::Queue& queue, size_t size) {
  // Smaller allocations are less aligned.
  size = std::max(size, offload::detail::kMaxAlignment);
  offload::CoarseMemory memory(queue.agent());
  offload::CoarseAllocator<std::byte> allocator(memory);
  const std::shared_ptr<std::byte> bytes(
      allocator.allocate(size),
      [allocator, size](std::byte* start) mutable { allocator.deallocate(start, size); });
  queue.handToDevice(memory, offload::Contents::Discard);
  return {bytes, size};
}

/// Each copy doubles the zeros.
void clear(offload::Queue& queue, const Block& block) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  std::byte* start = block.bytes.get();
  queue.copy(start, kZeros.data(), std::min(kZeros.size(), block.size));
  for (size_t done = kZeros.size(); done < block.size; done *= 2)
    queue.copy(start + done, start, std::min(done, block.size - done));
}

int64_t strideFor(Size size, size_t pixelBytes) {
  return static_cast<int64_t>(divideRoundingUp(size.width * pixelBytes, kRowAlignment) *
                              kRowAlignment);
}

bool overlap(const Surface& left, const Surface& right) {
  const auto start = [](const Surface& surface) {
    return reinterpret_cast<uintptr_t>(surface.data);
  };
  return start(left) < start(right) + right.spanBytes() &&
         start(right) < start(left) + left.spanBytes();
}

}  // namespace

struct ContextState {
  ContextState(offload::Agent agent, const Options& options) : queue(agent, options) {}

  std::mutex mutex;
  /// The queue runs in order, so each evaluation can use them all again.
  std::vector<Block> scratch;
  /// Last, so that it ends its work first.
  offload::Queue queue;
};

void require(bool condition, const char* text) {
  if (!condition) throw UsageError(text);
}

void requireValid(Size size) {
  if (size.width < 1 || size.height < 1 || size.width > kMaxSide || size.height > kMaxSide) {
    throw UsageError(formatted("an image cannot have {} x {} pixels: each side must be 1 to {}",
                               size.width, size.height, kMaxSide));
  }
}

Size commonSize(Size left, Size right) {
  if (left == Size()) return right;
  if (right == Size() || right == left) return left;
  throw UsageError(formatted("images differ in size: {} x {} and {} x {}", left.width, left.height,
                             right.width, right.height));
}

Surface Surface::allocate(const Context& context, Size size, size_t pixelBytes) {
  requireValid(size);
  const int64_t stride = strideFor(size, pixelBytes);
  const Block block = allocateOnDevice(context.queue(), stride * size.height);
  clear(context.queue(), block);
  return {context, block.bytes, block.bytes.get(), size, pixelBytes, stride};
}

Surface Surface::wrap(const Context& context, const void* data, Size size, size_t pixelBytes,
                      int64_t stride, size_t alignment) {
  requireValid(size);
  require(data != nullptr, "the pointer to an image's pixels is null");
  const auto rowBytes = static_cast<int64_t>(size.width * pixelBytes);
  if (stride == 0) stride = rowBytes;
  if (stride < rowBytes || stride > INT32_MAX) {
    throw UsageError(
        formatted("a stride of {} bytes does not fit rows of {} bytes", stride, rowBytes));
  }
  if ((reinterpret_cast<uintptr_t>(data) | stride) % alignment != 0)
    throw UsageError(formatted("an image's address and stride must be multiples of {}", alignment));
  return {context, nullptr,    static_cast<std::byte*>(const_cast<void*>(data)),
          size,    pixelBytes, stride};
}

Surface Surface::region(int x, int y, Size part) const {
  requireValid(part);
  if (x < 0 || y < 0 || x > size.width - part.width || y > size.height - part.height) {
    throw UsageError(formatted("a region of {} x {} at ({}, {}) lies outside an image of {} x {}",
                               part.width, part.height, x, y, size.width, size.height));
  }
  return {context, owner, data + y * stride + x * pixelBytes, part, pixelBytes, stride};
}

void Surface::copyFrom(const Surface& source) const {
  const offload::Rows rows{static_cast<size_t>(size.height), static_cast<size_t>(stride),
                           static_cast<size_t>(source.stride)};
  context.queue().copy(data, source.data, rowBytes(), rows).wait();
}

Evaluation::Evaluation(const Context& context, const Surface* output, offload::KernelName name)
    : context_(context),
      lock_(context.state_->mutex),
      output_(output),
      name_(name),
      usesProgramsMemory_(output && !output->owner) {}

// After an exception a shared part may still be reading the program's memory.
Evaluation::~Evaluation() {
  try {
    end();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the queue throws it again to the next who waits
  }
}

Surface Evaluation::read(const Surface& input, bool onlyAtSamePlace) {
  require(input.context == context_,
          "the images of an expression belong to different contexts; download and upload one");
  usesProgramsMemory_ |= !input.owner;
  if (!output_ || !overlap(input, *output_)) return input;
  if (onlyAtSamePlace && input.data == output_->data && input.stride == output_->stride &&
      input.pixelBytes == output_->pixelBytes) {
    return input;
  }
  Surface copy = input;
  copy.data = scratch(input.spanBytes());
  queue().copy(copy.data, input.data, input.spanBytes());
  return copy;
}

Surface Evaluation::temporary(Size size, size_t pixelBytes) {
  const int64_t stride = strideFor(size, pixelBytes);
  return {context_, nullptr, scratch(stride * size.height), size, pixelBytes, stride};
}

Surface Evaluation::once(const void* key, Size size, size_t pixelBytes,
                         const std::function<void(const Surface&)>& compute) {
  if (const auto found = computed_.find(key); found != computed_.end()) return found->second;
  const Surface result = temporary(size, pixelBytes);
  // This kernel ends before the output is touched.
  const Surface* output = std::exchange(output_, nullptr);
  compute(result);
  output_ = output;
  return computed_.emplace(key, result).first->second;
}

void Evaluation::end() {
  if (std::exchange(usesProgramsMemory_, false)) queue().finish();
}

std::byte* Evaluation::scratch(size_t bytes) {
  auto& all = context_.state_->scratch;
  if (scratchInUse_ == all.size()) all.emplace_back();
  Block& next = all[scratchInUse_++];
  if (next.size < bytes) next = allocateOnDevice(queue(), bytes);
  return next.bytes.get();
}

}  // namespace detail

Context::Context(offload::Agent agent, const Options& options)
    : state_(std::make_shared<detail::ContextState>(agent, options)) {}

offload::Queue& Context::queue() const { return state_->queue; }

}  // namespace twofold::image
