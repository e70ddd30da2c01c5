#include "runtime/guards/invariant_guard.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/arithmetic.h"
#include "support/text.h"

namespace twofold {
namespace {

template <class Number>
size_t unitBytesOf(const Between<Number>& range, size_t size, size_t /*rowBytes*/) {
  if (!(range.low <= range.high))
    throw UsageError(formatted("no number lies between {} and {}", range.low, range.high));
  if (size % sizeof(Number) != 0)
    throw UsageError(formatted("its {} bytes are not numbers of {} bytes", size, sizeof(Number)));
  return sizeof(Number);
}

size_t unitBytesOf(const RowPredicate& predicate, size_t /*size*/, size_t rowBytes) {
  if (!predicate) throw UsageError("the predicate is empty");
  return rowBytes;
}

template <class Number>
std::optional<Damage> firstBreach(const Between<Number>& range, size_t offset,
                                  std::span<const std::byte> bytes, size_t /*unitBytes*/) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Number)) {
    Number number{};
    std::memcpy(&number, &bytes[at], sizeof number);
    if (range.low <= number && number <= range.high) continue;
    return Damage{{offset + at, sizeof number},
                  formatted("{} is not between {} and {}", number, range.low, range.high)};
  }
  return std::nullopt;
}

std::optional<Damage> firstBreach(const RowPredicate& holds, size_t offset,
                                  std::span<const std::byte> bytes, size_t rowBytes) {
  for (size_t at = 0; at < bytes.size(); at += rowBytes) {
    const auto row = bytes.subspan(at, std::min(rowBytes, bytes.size() - at));
    if (!holds((offset + at) / rowBytes, row))
      return Damage{{offset + at, row.size()}, "its predicate does not hold"};
  }
  return std::nullopt;
}

template <class Number>
KeyRange keysOf(Between<Number> range) {
  constexpr uint64_t kHighest = uint64_t{1} << 63;
  constexpr bool kWide = sizeof(Number) == sizeof(uint64_t);
  KeyRange keys{.wide = kWide};
  if constexpr (std::is_signed_v<Number>) keys.flipIfClear = keys.flipIfSet = kHighest;
  if constexpr (std::is_floating_point_v<Number>) {
    keys.flipIfSet = ~uint64_t{0};
    // The two zeros are equal, but their keys are not.
    if (range.low == 0) range.low = -Number{0};
    if (range.high == 0) range.high = Number{0};
  }
  const auto keyOf = [&](Number number) {
    const uint64_t bits =
        uint64_t{std::bit_cast<std::conditional_t<kWide, uint64_t, uint32_t>>(number)}
        << (kWide ? 0 : 32);
    return bits ^ (bits >= kHighest ? keys.flipIfSet : keys.flipIfClear);
  };
  keys.low = keyOf(range.low);
  keys.high = keyOf(range.high);
  return keys;
}

KeyRange keysOf(const RowPredicate& /*predicate*/) {
  throw UsageError("a predicate runs on the CPU, so it needs the cooperative placement");
}

KeyRange keysOf(const Invariant& invariant) {
  return std::visit([](const auto& kind) { return keysOf(kind); }, invariant);
}

}  // namespace

InvariantGuard::InvariantGuard(const GuardKernels& kernels, Queue& queue, size_t size,
                               Invariant invariant, size_t rowBytes, bool verifiesOnDevice)
    : kernels_(&kernels),
      size_(size),
      invariant_(std::move(invariant)),
      unitBytes_(std::visit([&](const auto& kind) { return unitBytesOf(kind, size, rowBytes); },
                            invariant_)) {
  if (!verifiesOnDevice) return;
  keys_ = keysOf(invariant_);
  if (size / unitBytes_ > UINT32_MAX)
    throw UsageError("with 2^32 elements or more it needs the cooperative placement");
  tally_.emplace(kernels.device(), queue);
}

ByteRange InvariantGuard::wholeUnitsIn(ByteRange range) const {
  const size_t begin = divideRoundingUp(range.offset, unitBytes_) * unitBytes_;
  const size_t end = range.end() == size_ ? size_ : range.end() / unitBytes_ * unitBytes_;
  return begin < end ? ByteRange{begin, end - begin} : ByteRange{};
}

Verification InvariantGuard::verification(size_t offset, std::vector<std::byte> bytes) const {
  return [this, offset, bytes = std::move(bytes)] {
    return std::visit(
        [&](const auto& kind) { return firstBreach(kind, offset, bytes, unitBytes_); }, invariant_);
  };
}

void InvariantGuard::beforeRead(Queue& queue, const DeviceArgument& data, ByteRange range) {
  const ByteRange units = wholeUnitsIn(range);
  if (!tally_ || units.size == 0) return;
  const auto count = static_cast<uint32_t>(units.size / unitBytes_);
  kernels_->checkRange(queue, data, static_cast<uint32_t>(units.offset / unitBytes_), count, keys_,
                       tally_->expect(count));
}

Verification InvariantGuard::afterRead(size_t offset, std::span<const std::byte> bytes) const {
  const ByteRange units = wholeUnitsIn({offset, bytes.size()});
  if (tally_ || units.size == 0) return {};
  bytes = bytes.subspan(units.offset - offset, units.size);
  return verification(units.offset, {bytes.begin(), bytes.end()});
}

void InvariantGuard::start(Queue& queue, const DeviceArgument& data) {
  if (tally_) return beforeRead(queue, data, {0, size_});
  if (!snapshot_) snapshot_ = kernels_->device().allocate(size_, {});
  queue.copy(memoryOf(data), 0, *snapshot_, 0, size_);
  started_ = true;
}

Verification InvariantGuard::collect(Queue& queue) {
  if (std::exchange(started_, false))
    return verification(0, traffic_.read<std::byte>(queue, *snapshot_, 0, size_));
  const auto failure = tally_ && tally_->isUnread() ? traffic_.read(queue, *tally_) : std::nullopt;
  if (!failure) return {};
  return [damage = failure->firstWrong ? Damage{{*failure->firstWrong * unitBytes_, unitBytes_},
                                                "a number is out of range"}
                                       : Damage{{0, size_}, "its check on the device went wrong"}] {
    return damage;
  };
}

}  // namespace twofold
