#include "compiler/passes/compare/fingerprint.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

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

// The default is a multiply with carry: one wide multiply-add. For a given word, each kind is a
// bijection on its states.
Value* foldValue(Builder& builder, Hash kind, Value* hash, Value* word) {
  word = builder.CreateXor(low(builder, hash), word);
  if (kind != Hash::Default)
    return widen(builder, kind == Hash::Xor ? word : emitCrc32(builder, word));
  Value* mixed = widen(builder, word);
  Value* product = builder.CreateMul(mixed, builder.getInt64(kValueMultiplier));
  return builder.CreateAdd(product, builder.CreateLShr(hash, 32), "value_hash");
}

Value* foldShort(Builder& builder, Value* hash, Value* word, const Twine& name) {
  // The shift keeps two flips of the top bit from cancelling.
  Value* spread = builder.CreateXor(hash, builder.CreateLShr(hash, 15));
  return builder.CreateAdd(builder.CreateMul(spread, builder.getInt32(kAddressMultiplier)), word,
                           name);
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
  // The argument number plus one, so that a write to offset 0 changes a hash too.
  Value* tag = builder.CreateMul(builder.CreateAdd(address.argument, builder.getInt32(1)),
                                 builder.getInt32(kValueMultiplier));
  return builder.CreateAdd(emitFolded(builder, address.offset), tag);
}

Fingerprint::Fingerprint(Function& kernel, const std::vector<BufferWrite>& writes,
                         const Variant& variant)
    : values_(createVariable(kernel, Type::getInt64Ty(kernel.getContext()), "value_hash")),
      addresses_(createVariable(kernel, Type::getInt32Ty(kernel.getContext()), "address_hash")),
      isShort_(variant.instrument == Instrument::ShortFingerprint) {
  for (const BufferWrite& write : writes) instrument(write, variant);
}

void Fingerprint::instrument(const BufferWrite& write, const Variant& variant) const {
  Builder builder(write.access.instruction);
  const SmallVector<Value*> words = emitWrittenWords(builder, write.access);
  Value* hash = load(builder, values_);
  for (Value* word : words) {
    hash = isShort_ ? widen(builder, foldShort(builder, low(builder, hash), word, "value_hash"))
                    : foldValue(builder, variant.hash, hash, word);
  }
  builder.CreateStore(hash, values_);
  Value* address = emitAddressWord(builder, write);
  builder.CreateStore(foldShort(builder, load(builder, addresses_), address, "address_hash"),
                      addresses_);
}

Value* Fingerprint::emitWordSoFar(Builder& builder) const {
  Value* values = emitFolded(builder, load(builder, values_));
  return builder.CreateAdd(values, load(builder, addresses_), "hash");
}

void Fingerprint::emitReset(Builder& builder) const {
  builder.CreateStore(builder.getInt64(0), values_);
  builder.CreateStore(builder.getInt32(0), addresses_);
}

void Fingerprint::emitResetAfterProbe(Builder& builder, Value* wrongBits) const {
  builder.CreateStore(widen(builder, wrongBits), values_);
  // More than one wrong bit means that the word may have gone elsewhere, and so may others.
  builder.CreateStore(
      builder.CreateAnd(wrongBits, builder.CreateSub(wrongBits, builder.getInt32(1))), addresses_);
}

std::array<Value*, 2> Fingerprint::emitShortHashes(Builder& builder) const {
  Value* addresses = finalise(builder, load(builder, addresses_));
  // Less mixing serves for the values: a collision there can only forbid a recovery.
  Value* values = low(builder, load(builder, values_));
  Value* spread = builder.CreateXor(values, builder.CreateLShr(values, 16));
  return {builder.CreateMul(spread, builder.CreateOr(addresses, 1), "tied"), addresses};
}

void Fingerprint::emitPublish(Builder& builder, Value* record, const TargetTraits& traits) const {
  // Tying the values to their addresses shows two work-items that swapped results.
  Value* addresses = load(builder, addresses_);
  Value* tie = builder.CreateMul(widen(builder, addresses), builder.getInt64(kFinalMultiplier));
  Value* tied = builder.CreateAdd(load(builder, values_), tie, "tied");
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
