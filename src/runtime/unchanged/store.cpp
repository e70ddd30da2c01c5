#include "runtime/unchanged/store.h"

#include "support/arithmetic.h"

namespace twofold::cuda {

bool Store::grow(size_t capacity, size_t mostOnDevice, size_t mostOnHost) {
  constexpr size_t kStep = size_t{2} << 20;
  if (capacity <= capacity_) return true;
  const size_t bytes = divideRoundingUp(capacity - capacity_, kStep) * kStep;
  std::shared_ptr<Memory> part;
  const auto attempt = [&](const std::function<std::shared_ptr<Memory>()>& allocate) {
    try {
      part = allocate();
    } catch (const Error&) {
      return false;
    }
    return true;
  };
  const auto onDevice = [&] { return heap_->allocate(device_->handle(), bytes).memory; };
  if (onDevice_ + bytes <= mostOnDevice &&
      attempt([&] { return mirrors_->withinBudget(bytes, onDevice); })) {
    onDevice_ += bytes;
  } else if (capacity - onDevice_ > mostOnHost ||
             !attempt([&] { return device_->allocateHostVisible(bytes); })) {
    return false;
  }
  capacity_ += bytes;
  parts_[capacity_] = {part, bytes};
  return true;
}

void Store::release() {
  parts_.clear();
  capacity_ = onDevice_ = 0;
}

void Store::copy(std::span<const ByteRange> ranges, size_t offset, bool saves,
                 CUstream stream) const {
  const Api& api = device_->api();
  for (ByteRange rest : ranges) {
    while (rest.size != 0) {
      const auto& [end, part] = *parts_.upper_bound(offset);
      const size_t bytes = std::min(rest.size, end - offset);
      const CUdeviceptr stored = part.first->address() + part.second - (end - offset);
      api.check(saves ? api.cuMemcpyAsync(stored, rest.offset, bytes, stream)
                      : api.cuMemcpyAsync(rest.offset, stored, bytes, stream),
                "cuMemcpyAsync");
      offset += bytes;
      rest = {rest.offset + bytes, rest.size - bytes};
    }
  }
}

void Store::save(std::span<const ByteRange> ranges, size_t offset, CUstream stream) const {
  copy(ranges, offset, true, stream);
}

void Store::restore(std::span<const ByteRange> ranges, size_t offset, CUstream stream) const {
  copy(ranges, offset, false, stream);
}

}  // namespace twofold::cuda
