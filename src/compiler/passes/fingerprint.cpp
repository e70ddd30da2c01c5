#include "compiler/passes/fingerprint.h"

#include "compiler/ir/builder.h"
#include "compiler/refusal.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Any odd constants with well-spread bits serve.
constexpr uint32_t kValueMultiplier = 0x9E3779B1;
constexpr uint32_t kAddressMultiplier = 0x85EBCA6B;
constexpr uint32_t kHighMultiplier = 0xC2B2AE35;
constexpr uint64_t kFinalMultiplier = 0xD6E8FEB86659FD93;

Value* low(Builder& builder, Value* wide) {
  return builder.CreateTrunc(wide, builder.getInt32Ty());
}
Value* high(Builder& builder, Value* wide) { return low(builder, builder.CreateLShr(wide, 32)); }
Value* widen(Builder& builder, Value* word) {
  return builder.CreateZExt(word, builder.getInt64Ty());
}

void appendWords(Builder& builder, Value* value, SmallVectorImpl<Value*>& words) {
  Type* type = value->getType();
  if (type->isPointerTy()) {
    appendWords(builder, builder.CreatePtrToInt(value, builder.getInt64Ty()), words);
    return;
  }
  const auto bits = static_cast<unsigned>(type->getPrimitiveSizeInBits().getFixedValue());
  if (auto* vector = dyn_cast<FixedVectorType>(type)) {
    if (type->getScalarSizeInBits() < 32 && bits >= 32 && isPowerOf2_32(bits)) {
      Type* packed = builder.getInt32Ty();
      if (bits > 32) packed = FixedVectorType::get(packed, bits / 32);
      appendWords(builder, builder.CreateBitCast(value, packed), words);
      return;
    }
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      appendWords(builder, builder.CreateExtractElement(value, lane), words);
    }
    return;
  }
  if (bits == 0 || bits > 64) throw Refusal("it stores a value of a type that Twofold cannot hash");
  Value* integer = builder.CreateBitCast(value, builder.getIntNTy(bits));
  words.push_back(builder.CreateZExtOrTrunc(integer, builder.getInt32Ty()));
  if (bits > 32) words.push_back(high(builder, widen(builder, integer)));
}

// Multiply with carry: one wide multiply-add, and for a given word a bijection on the states.
Value* foldValue(Builder& builder, Value* hash, Value* word) {
  Value* mixed = widen(builder, builder.CreateXor(low(builder, hash), word));
  Value* product = builder.CreateMul(mixed, builder.getInt64(kValueMultiplier));
  return builder.CreateAdd(product, builder.CreateLShr(hash, 32), "value_hash");
}

Value* foldAddress(Builder& builder, Value* hash, const LogicalAddress& address) {
  // The argument number plus one, so that a write to offset 0 changes the hash too.
  Value* tag = builder.CreateMul(builder.CreateAdd(address.argument, builder.getInt32(1)),
                                 builder.getInt32(kValueMultiplier));
  Value* upper =
      builder.CreateMul(high(builder, address.offset), builder.getInt32(kHighMultiplier));
  Value* word = builder.CreateAdd(builder.CreateAdd(low(builder, address.offset), upper), tag);
  // The shift keeps two flips of the top bit from cancelling.
  Value* spread = builder.CreateXor(hash, builder.CreateLShr(hash, 15));
  return builder.CreateAdd(builder.CreateMul(spread, builder.getInt32(kAddressMultiplier)), word,
                           "address_hash");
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

Fingerprint::Fingerprint(Function& kernel, const std::vector<BufferWrite>& writes)
    : values_(createVariable(kernel, Type::getInt64Ty(kernel.getContext()), "value_hash")),
      addresses_(createVariable(kernel, Type::getInt32Ty(kernel.getContext()), "address_hash")) {
  for (const BufferWrite& write : writes) instrument(write);
}

void Fingerprint::instrument(const BufferWrite& write) const {
  Builder builder(write.access.instruction);
  SmallVector<Value*> words;
  for (const Use& value : write.access.values()) appendWords(builder, value, words);
  Value* hash = load(builder, values_);
  for (Value* word : words) hash = foldValue(builder, hash, word);
  builder.CreateStore(hash, values_);
  const LogicalAddress address = emitLogicalAddress(builder, write);
  builder.CreateStore(foldAddress(builder, load(builder, addresses_), address), addresses_);
}

void Fingerprint::emitReset(Builder& builder) const {
  builder.CreateStore(builder.getInt64(0), values_);
  builder.CreateStore(builder.getInt32(0), addresses_);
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
