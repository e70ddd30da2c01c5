#include "compiler/passes/prepare/expand_memory_intrinsics.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/ir/builder.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr uint64_t kMaxUnrolled = 16;

Type* pieceType(const MemIntrinsic& operation) {
  const auto* length = dyn_cast<ConstantInt>(operation.getLength());
  Align alignment = std::min(operation.getDestAlign().valueOrOne(), Align(16));
  if (const auto* copy = dyn_cast<MemTransferInst>(&operation)) {
    alignment = std::min(alignment, copy->getSourceAlign().valueOrOne());
  }
  const auto bytes = static_cast<unsigned>(
      commonAlignment(alignment, length ? length->getZExtValue() : 1).value());
  if (bytes == 16) return FixedVectorType::get(Type::getInt32Ty(operation.getContext()), 4);
  return Type::getIntNTy(operation.getContext(), 8 * bytes);
}

Value* repeatByte(Builder& builder, Value* byte, Type* type) {
  Type* scalar = type->getScalarType();
  const APInt ones = APInt::getSplat(scalar->getIntegerBitWidth(), APInt(8, 1));
  Value* word = builder.CreateMul(builder.CreateZExt(byte, scalar), builder.getInt(ones));
  return type->isVectorTy() ? builder.CreateVectorSplat(4, word) : word;
}

void expand(MemIntrinsic& operation) {
  if (isa<MemMoveInst>(operation)) throw Refusal("it calls memmove");
  Builder builder(&operation);
  Type* piece = pieceType(operation);
  const auto movePiece = [&](Value* index) {
    Value* value = nullptr;
    if (auto* copy = dyn_cast<MemTransferInst>(&operation)) {
      value = builder.CreateLoad(piece, builder.CreateGEP(piece, copy->getRawSource(), index),
                                 operation.isVolatile());
    } else {
      value = repeatByte(builder, cast<MemSetInst>(operation).getValue(), piece);
    }
    builder.CreateStore(value, builder.CreateGEP(piece, operation.getRawDest(), index),
                        operation.isVolatile());
  };
  Value* count =
      builder.CreateUDiv(builder.CreateZExt(operation.getLength(), builder.getInt64Ty()),
                         builder.getInt64(operation.getDataLayout().getTypeStoreSize(piece)));
  const auto* fixed = dyn_cast<ConstantInt>(count);
  if (fixed && fixed->getZExtValue() <= kMaxUnrolled) {
    for (uint64_t index = 0; index < fixed->getZExtValue(); ++index) {
      movePiece(builder.getInt64(index));
    }
  } else {
    emitFor(builder, builder.getInt64(0), count, builder.getInt64(1), movePiece);
  }
  operation.eraseFromParent();
}

}  // namespace

void expandMemoryIntrinsics(Function& kernel) {
  SmallVector<MemIntrinsic*> operations;
  for (Instruction& instruction : instructions(kernel)) {
    if (auto* operation = dyn_cast<MemIntrinsic>(&instruction)) operations.push_back(operation);
  }
  for (MemIntrinsic* operation : operations) expand(*operation);
}

}  // namespace twofold::compiler
