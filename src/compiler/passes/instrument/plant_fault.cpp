#include "compiler/passes/instrument/plant_fault.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// 1 in a work-item that claims the fault, otherwise 0.
Value* emitClaim(Builder& builder) {
  AllocaInst* claimed =
      createVariable(*builder.GetInsertBlock()->getParent(), builder.getInt32Ty(), "claimed");
  builder.CreateStore(builder.getInt32(0), claimed);
  Value* planted = emitSlotWord(builder, layout::kFaultPlanted);
  Value* repeats = emitParameter(builder, Parameter::FaultRepeats);
  Value* here =
      builder.CreateICmpULE(builder.CreateLoad(builder.getInt32Ty(), planted, true), repeats);
  here =
      builder.CreateAnd(here, emitMatches(builder, emitParameter(builder, Parameter::FaultReplica),
                                          emit(builder, Primitive::Replica)));
  here = builder.CreateAnd(here, emitMatches(builder, emitParameter(builder, Parameter::FaultGroup),
                                             emitLinearGroupId(builder)));
  emitIf(builder, here, [&] {
    emitIf(builder,
           emitMatches(builder, emitParameter(builder, Parameter::FaultUnit),
                       emit(builder, Primitive::Unit)),
           [&] {
             Value* before = emitAtomic(builder, AtomicRMWInst::Xchg, planted, builder.getInt32(1));
             builder.CreateStore(builder.CreateOr(builder.CreateXor(before, 1), repeats), claimed);
           });
  });
  return load(builder, claimed);
}

// A vector is hit in its first lane. The bit counts modulo the width.
Value* emitFlipped(Builder& builder, Value* value, Value* claimed) {
  if (value->getType()->isVectorTy()) {
    Value* lane = emitFlipped(builder, builder.CreateExtractElement(value, uint64_t{0}), claimed);
    return builder.CreateInsertElement(value, lane, uint64_t{0});
  }
  const unsigned bits = value->getType()->getScalarSizeInBits();
  Type* integer = builder.getIntNTy(bits);
  Value* bit =
      builder.CreateURem(emitParameter(builder, Parameter::FaultBit), builder.getInt32(bits));
  Value* mask = builder.CreateShl(builder.CreateZExtOrTrunc(claimed, integer),
                                  builder.CreateZExtOrTrunc(bit, integer), "flip");
  return builder.CreateBitCast(builder.CreateXor(builder.CreateBitCast(value, integer), mask),
                               value->getType(), "flipped");
}

}  // namespace

void plantFault(const std::vector<BufferWrite>& writes) {
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(writes)) {
    if (write.access.values().empty()) continue;
    Use& value = write.access.values().back();
    if (value->getType()->isPtrOrPtrVectorTy()) continue;
    Builder builder(write.access.instruction);
    Value* claimed = emitClaim(builder);
    value = emitFlipped(builder, value, claimed);
  }
}

}  // namespace twofold::compiler
