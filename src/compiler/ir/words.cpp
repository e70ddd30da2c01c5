#include "compiler/ir/words.h"

#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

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

}  // namespace

Value* low(Builder& builder, Value* wide) {
  return builder.CreateTrunc(wide, builder.getInt32Ty());
}
Value* high(Builder& builder, Value* wide) { return low(builder, builder.CreateLShr(wide, 32)); }
Value* widen(Builder& builder, Value* word) {
  return builder.CreateZExt(word, builder.getInt64Ty());
}

Value* emitFolded(Builder& builder, Value* wide) {
  constexpr uint32_t kOddMultiplier = 0xC2B2AE35;
  Value* upper = builder.CreateMul(high(builder, wide), builder.getInt32(kOddMultiplier));
  return builder.CreateAdd(low(builder, wide), upper);
}

SmallVector<Value*> emitWrittenWords(Builder& builder, const MemoryAccess& write) {
  SmallVector<Value*> words;
  for (const Use& value : write.values()) appendWords(builder, value, words);
  return words;
}

}  // namespace twofold::compiler
