#include "offload/write_log.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "offload/places.h"
#include "support/digest.h"

namespace twofold::offload::detail {
namespace {

constexpr uint64_t kWord = 8;

template <class Bits>
Bits combine(AtomicOperation operation, Bits left, Bits right) {
  using enum AtomicOperation;
  using Signed = std::make_signed_t<Bits>;
  switch (operation) {
    case Exchange: return right;
    case Add: return left + right;
    case Subtract: return left - right;
    case And: return left & right;
    case Or: return left | right;
    case Xor: return left ^ right;
    case Min: return static_cast<Signed>(left) < static_cast<Signed>(right) ? left : right;
    case Max: return static_cast<Signed>(left) > static_cast<Signed>(right) ? left : right;
    case UnsignedMin: return std::min(left, right);
    case UnsignedMax: return std::max(left, right);
    case FloatAdd:
    case FloatSubtract: break;
  }
  if constexpr (sizeof(Bits) >= sizeof(float)) {
    using Float = std::conditional_t<sizeof(Bits) == sizeof(float), float, double>;
    const auto step = std::bit_cast<Float>(right);
    return std::bit_cast<Bits>(std::bit_cast<Float>(left) + (operation == FloatAdd ? step : -step));
  }
  std::abort();
}

template <class Bits>
void update(uint64_t address, AtomicOperation operation, uint64_t operand) {
  const std::atomic_ref object(*reinterpret_cast<Bits*>(bytesAt(address)));
  Bits before = object.load(std::memory_order::relaxed);
  while (!object.compare_exchange_weak(before,
                                       combine(operation, before, static_cast<Bits>(operand)))) {
  }
}

// A call of memcpy would cost more than all the rest of a small write.
void copyBytes(void* to, const void* from, size_t bytes) {
  switch (bytes) {
    case 1: std::memcpy(to, from, 1); break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, bytes);
  }
}

bool areSameBytes(const void* one, const void* other, size_t bytes) {
  switch (bytes) {
    case 1: return std::memcmp(one, other, 1) == 0;
    case 4: return std::memcmp(one, other, 4) == 0;
    case 8: return std::memcmp(one, other, 8) == 0;
    default: return std::memcmp(one, other, bytes) == 0;
  }
}

void append(std::vector<ByteRange>& ranges, ByteRange range) {
  if (!ranges.empty() && ranges.back().end() == range.offset) {
    ranges.back().size += range.size;
  } else {
    ranges.push_back(range);
  }
}

template <class Element>
std::string_view bytesOf(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

}  // namespace

WriteLog::WriteLog(std::span<const std::byte> scratch, const void* frame)
    : scratch_{reinterpret_cast<uint64_t>(scratch.data()), scratch.size()},
      frame_(reinterpret_cast<uint64_t>(frame)) {}

bool WriteLog::isOwn(uint64_t address) const {
  return address - scratch_.offset < scratch_.size ||
         (address < frame_ && address >= reinterpret_cast<uint64_t>(__builtin_frame_address(0)));
}

void WriteLog::beforeRead(void* address, size_t bytes) {
  const ByteRange range{reinterpret_cast<uint64_t>(address), bytes};
  if (range.offset < atomicsEnd_ && range.end() > lowestAtomic_) makeAtomicsIn(range);
}

void WriteLog::beforeWrite(void* address, size_t bytes) {
  if (bytes == 0 || isOwn(reinterpret_cast<uint64_t>(address))) return;
  beforeRead(address, bytes);
  note({reinterpret_cast<uint64_t>(address), bytes});
}

void WriteLog::note(ByteRange range) {
  append(writes_, range);
  writtenBytes_ += range.size;
  save(range);
}

void WriteLog::save(ByteRange range) {
  keepLastIfChanged();
  if (savedBytes_ + range.size > saved_.size()) saved_.resize(2 * (savedBytes_ + range.size));
  copyBytes(&saved_[savedBytes_], bytesAt(range.offset), range.size);
  last_ = range;
}

// Of threads that race to write one value, all but the first find it there. If they undid their
// writes, they would put that value back.
void WriteLog::keepLastIfChanged() {
  const ByteRange last = std::exchange(last_, {});
  if (last.size == 0 || areSameBytes(&saved_[savedBytes_], bytesAt(last.offset), last.size)) return;
  append(changes_, last);
  savedBytes_ += last.size;
}

void WriteLog::deferAtomic(void* address, size_t bytes, AtomicOperation operation,
                           uint64_t operand) {
  const Atomic atomic{reinterpret_cast<uint64_t>(address), operand, static_cast<uint32_t>(bytes),
                      static_cast<uint32_t>(operation)};
  if (isOwn(atomic.address)) return make(atomic);
  atomics_.push_back(atomic);
  lowestAtomic_ = std::min(lowestAtomic_, atomic.address);
  atomicsEnd_ = std::max(atomicsEnd_, atomic.address + bytes);
}

// A plain access would race with any other group's atomics. So the object is this group's alone,
// and its atomics can be made now, as writes.
void WriteLog::makeAtomicsIn(ByteRange range) {
  for (; indexed_ < atomics_.size(); ++indexed_)
    atomicWords_.insert(atomics_[indexed_].address / kWord);
  bool touches = false;
  for (uint64_t word = range.offset / kWord; word * kWord < range.end(); ++word)
    touches |= atomicWords_.contains(word);
  if (!touches) return;
  for (Atomic& atomic : atomics_) {
    if (atomic.bytes == 0 || !range.overlaps({atomic.address, atomic.bytes})) continue;
    note({atomic.address, atomic.bytes});
    make(atomic);
    atomic.bytes = 0;
  }
}

void WriteLog::make(const Atomic& atomic) {
  const auto operation = static_cast<AtomicOperation>(atomic.operation);
  switch (atomic.bytes) {
    case 1: return update<uint8_t>(atomic.address, operation, atomic.operand);
    case 2: return update<uint16_t>(atomic.address, operation, atomic.operand);
    case 4: return update<uint32_t>(atomic.address, operation, atomic.operand);
    case 8: return update<uint64_t>(atomic.address, operation, atomic.operand);
    default: return;
  }
}

WriteLog::Fingerprint WriteLog::fingerprint() {
  keepLastIfChanged();
  written_.resize(writtenBytes_);
  size_t filled = 0;
  for (const ByteRange& write : writes_) {
    copyBytes(&written_[filled], bytesAt(write.offset), write.size);
    filled += write.size;
  }
  return {digest({bytesOf(writes_)}), digest({written_}), digest({bytesOf(atomics_)}), loads_};
}

void WriteLog::swapImage(Image& image) {
  image.ranges.swap(writes_);
  image.bytes.swap(written_);
}

bool WriteLog::Image::isInMemory() const {
  const char* next = bytes.data();
  return std::ranges::all_of(ranges, [&](const ByteRange& range) {
    return areSameBytes(std::exchange(next, next + range.size), bytesAt(range.offset), range.size);
  });
}

void WriteLog::commit() {
  for (const Atomic& atomic : atomics_) make(atomic);
  clear();
}

void WriteLog::undo() {
  keepLastIfChanged();
  std::ranges::reverse(changes_);
  for (const ByteRange& write : changes_) {
    savedBytes_ -= write.size;
    copyBytes(bytesAt(write.offset), &saved_[savedBytes_], write.size);
  }
  clear();
}

void WriteLog::clear() {
  writes_.clear();
  changes_.clear();
  last_ = {};
  atomics_.clear();
  atomicWords_.clear();
  writtenBytes_ = savedBytes_ = indexed_ = atomicsEnd_ = loads_ = 0;
  lowestAtomic_ = UINT64_MAX;
}

bool WriteLog::plantFault(Mark since, uint32_t bit) {
  size_t skipped = since.writtenBytes;
  for (const ByteRange& write : writes_) {
    if (skipped < write.size) {
      const uint64_t address = write.offset + skipped + bit / 8 % (write.size - skipped);
      save({address, 1});
      *bytesAt(address) ^= std::byte{1} << bit % 8;
      return true;
    }
    skipped -= write.size;
  }
  if (since.atomics == atomics_.size()) return false;
  Atomic& atomic = atomics_[since.atomics];
  atomic.operand ^= uint64_t{1} << bit % (8 * atomic.bytes);
  return true;
}

void twofoldBeforeRead(WriteLog* log, void* address, size_t bytes) noexcept {
  log->beforeRead(address, bytes);
}

void twofoldBeforeWrite(WriteLog* log, void* address, size_t bytes) noexcept {
  log->beforeWrite(address, bytes);
}

void twofoldLoaded(WriteLog* log, uint64_t hash) noexcept { log->addLoads(hash); }

void twofoldLoadedBytes(WriteLog* log, void* address, size_t bytes) noexcept {
  log->addLoads(std::hash<std::string_view>()({static_cast<const char*>(address), bytes}));
}

void twofoldDeferAtomic(WriteLog* log, void* address, size_t bytes, uint64_t operation,
                        uint64_t operand) noexcept {
  log->deferAtomic(address, bytes, static_cast<AtomicOperation>(operation), operand);
}

}  // namespace twofold::offload::detail
