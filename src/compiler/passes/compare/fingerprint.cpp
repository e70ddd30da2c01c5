#include "compiler/passes/compare/fingerprint.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using Halves = std::array<Value*, 2>;

// Any odd constants with well-spread bits serve.
constexpr uint32_t kValueMultiplier = 0x9E3779B1;
constexpr uint32_t kAddressMultiplier = 0x85EBCA6B;
constexpr uint64_t kFinalMultiplier = 0xD6E8FEB86659FD93;

// IEEE 802.3's CRC by Barrett's reduction, which needs no table: scattered reads would cost a GPU
// more than shifts. It takes two carry-less products modulo x^32: with x^64 over the polynomial,
// and with the polynomial. Both constants are split into factors 1 + x^a + x^b, which spares shifts
// and suits an XOR of three inputs. The bits are reflected, so the second product shifts right.
constexpr std::array<std::array<int, 2>, 9> kCrcFactors{
    {{3, 9}, {3, 16}, {10, 16}, {24, 25}, {-1, -16}, {-3, -25}, {-6, -20}, {-18, -29}, {-2, 0}}};

template <class Word>
constexpr Word crc32Of(Word word, auto xorShifted) {
  for (const auto& factor : kCrcFactors) {
    const Word before = word;
    for (const int left : factor) word = left == 0 ? word : xorShifted(word, before, left);
  }
  return word;
}

// The CRC is linear, so single bits prove it equal to the bitwise definition.
constexpr bool crc32IsRight() {
  for (uint32_t bit = 1; bit != 0; bit <<= 1) {
    uint32_t expected = bit;
    for (int step = 0; step < 32; ++step) expected = expected >> 1 ^ (expected & 1) * 0xEDB88320;
    const uint32_t actual = crc32Of(bit, [](uint32_t sum, uint32_t word, int left) {
      return sum ^ (left < 0 ? word >> -left : word << left);
    });
    if (actual != expected) return false;
  }
  return true;
}
static_assert(crc32IsRight());

Value* emitCrc32(Builder& builder, Value* word) {
  return crc32Of(word, [&](Value* sum, Value* term, int left) {
    const auto distance = static_cast<uint64_t>(std::abs(left));
    return builder.CreateXor(
        sum, left < 0 ? builder.CreateLShr(term, distance) : builder.CreateShl(term, distance),
        "crc");
  });
}

// For a given word, each kind is a bijection on its states. The default takes two instructions of a
// GPU: a wide product, and an XOR of three inputs.
Halves foldValue(Builder& builder, Hash kind, Halves hash, Value* word) {
  word = builder.CreateXor(hash[0], word);
  if (kind != Hash::Default) return {kind == Hash::Xor ? word : emitCrc32(builder, word), hash[1]};
  Value* product = builder.CreateMul(widen(builder, word), builder.getInt64(kValueMultiplier));
  return {builder.CreateXor(hash[1], high(builder, product), "value_hash"), low(builder, product)};
}

Value* foldShort(Builder& builder, Value* hash, Value* word, Value* tag = nullptr) {
  // The shift keeps two flips of the top bit from cancelling.
  Value* spread = builder.CreateXor(hash, builder.CreateLShr(hash, 15));
  if (tag) spread = builder.CreateXor(spread, tag);
  return builder.CreateAdd(builder.CreateMul(spread, builder.getInt32(kAddressMultiplier)), word,
                           "hash");
}

// The argument's number plus one, so that a write to offset 0 changes a hash too.
Value* tagOf(Builder& builder, const LogicalAddress& address) {
  return builder.CreateMul(builder.CreateAdd(address.argument, builder.getInt32(1)),
                           builder.getInt32(kValueMultiplier));
}

// A bijection that keeps zero at zero, so that a work-item without writes adds nothing.
Value* finalise(Builder& builder, Value* hash) {
  Type* type = hash->getType();
  const unsigned bits = type->getIntegerBitWidth();
  Value* multiplier = ConstantInt::get(type, APInt(64, kFinalMultiplier).zextOrTrunc(bits));
  for (int round = 0; round < 2; ++round) {
    hash = builder.CreateMul(builder.CreateXor(hash, builder.CreateLShr(hash, bits / 2)),
                             multiplier, "mixed");
  }
  return builder.CreateXor(hash, builder.CreateLShr(hash, bits / 2), "final");
}

}  // namespace

Value* emitAddressWord(Builder& builder, const BufferWrite& write) {
  const LogicalAddress address = emitLogicalAddress(builder, write);
  return builder.CreateAdd(emitFolded(builder, address.offset), tagOf(builder, address));
}

Fingerprint::Fingerprint(Function& kernel, const std::vector<BufferWrite>& writes,
                         const Variant& variant)
    : values_{createWord(kernel, "value_hash"), createWord(kernel, "value_hash_high")},
      addresses_(createWord(kernel, "address_hash")),
      isShort_(variant.instrument == Instrument::ShortFingerprint) {
  for (const BufferWrite& write : writes) instrument(write, variant);
}

void Fingerprint::instrument(const BufferWrite& write, const Variant& variant) const {
  Builder builder(write.access.instruction);
  const SmallVector<Value*> words = emitWrittenWords(builder, write.access);
  Halves hash{load(builder, values_[0]), load(builder, values_[1])};
  for (Value* word : words) {
    hash = isShort_ ? Halves{foldShort(builder, hash[0], word), hash[1]}
                    : foldValue(builder, variant.hash, hash, word);
  }
  for (const auto [half, variable] : zip(hash, values_)) builder.CreateStore(half, variable);
  // A displacement goes into the tag, so that the stores through one pointer share their offset.
  BufferWrite atPointer = write;
  const int64_t displacement =
      write.candidates.size() == 1 ? std::exchange(atPointer.access.displacement, 0) : 0;
  const LogicalAddress address = emitLogicalAddress(builder, atPointer);
  Value* tag = builder.CreateAdd(tagOf(builder, address),
                                 builder.getInt32(static_cast<uint32_t>(displacement)));
  builder.CreateStore(
      foldShort(builder, load(builder, addresses_), emitFolded(builder, address.offset), tag),
      addresses_);
}

Value* Fingerprint::emitValues(Builder& builder) const {
  Value* upper = builder.CreateShl(widen(builder, load(builder, values_[1])), 32);
  return builder.CreateOr(upper, widen(builder, load(builder, values_[0])));
}

Value* Fingerprint::emitWordSoFar(Builder& builder) const {
  Value* values = emitFolded(builder, emitValues(builder));
  return builder.CreateAdd(values, load(builder, addresses_), "hash");
}

void Fingerprint::emitReset(Builder& builder) const {
  for (AllocaInst* hash : {values_[0], values_[1], addresses_})
    builder.CreateStore(builder.getInt32(0), hash);
}

void Fingerprint::emitResetAfterProbe(Builder& builder, Value* wrongBits) const {
  builder.CreateStore(wrongBits, values_[0]);
  builder.CreateStore(builder.getInt32(0), values_[1]);
  // More than one wrong bit means that the word may have gone elsewhere, and so may others.
  builder.CreateStore(
      builder.CreateAnd(wrongBits, builder.CreateSub(wrongBits, builder.getInt32(1))), addresses_);
}

std::array<Value*, 2> Fingerprint::emitShortHashes(Builder& builder) const {
  Value* addresses = finalise(builder, load(builder, addresses_));
  // Less mixing serves for the values: a collision there can only forbid a recovery.
  Value* values = load(builder, values_[0]);
  Value* spread = builder.CreateXor(values, builder.CreateLShr(values, 16));
  return {builder.CreateMul(spread, builder.CreateOr(addresses, 1), "tied"), addresses};
}

void Fingerprint::emitPublish(Builder& builder, Value* record, const TargetTraits& traits) const {
  // Tying the values to their addresses shows two work-items that swapped results.
  Value* addresses = load(builder, addresses_);
  Value* tie = builder.CreateMul(widen(builder, addresses), builder.getInt64(kFinalMultiplier));
  Value* tied = builder.CreateAdd(emitValues(builder), tie, "tied");
  const auto publish = [&] {
    const auto add = [&](unsigned word, Value* value) {
      emit(builder, Primitive::AddAcrossGroup, {emitWord(builder, record, word), value});
    };
    if (isShort_) {
      const auto [shortValues, shortAddresses] = emitShortHashes(builder);
      add(layout::kValueSumLow, shortValues);
      add(layout::kAddressSum, shortAddresses);
      return;
    }
    Value* values = finalise(builder, tied);
    add(layout::kValueSumLow, low(builder, values));
    add(layout::kValueSumHigh, high(builder, values));
    add(layout::kAddressSum, finalise(builder, addresses));
  };
  if (traits.serialLanes) {
    emitIf(builder, builder.CreateIsNotNull(builder.CreateOr(tied, widen(builder, addresses))),
           publish);
  } else {
    publish();
  }
}

}  // namespace twofold::compiler
