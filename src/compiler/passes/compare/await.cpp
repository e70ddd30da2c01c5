#include "compiler/passes/compare/await.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "compiler/passes/prepare/simplify.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// The bound where there is no clock.
constexpr uint32_t kMostTurns = 1U << 20;

enum Operand : uint8_t { Cell, Seen, Tag, Mail, Patience };

Value* expand(Builder& builder, CallInst& await, AllocaInst* seen) {
  const auto operand = [&](Operand which) { return await.getArgOperand(which); };
  const auto hasCome = [&] {
    return builder.CreateICmpEQ(high(builder, load(builder, seen)), operand(Tag), "has_come");
  };
  builder.CreateStore(operand(Seen), seen);
  emitIf(builder, builder.CreateNot(hasCome()), [&] {
    BasicBlock* done = builder.GetInsertBlock()->getSingleSuccessor();
    Value* impatient = emitWord(builder, operand(Mail), layout::kImpatient);
    Value* start = emit(builder, Primitive::Clock);
    emitFor(
        builder, builder.getInt32(0), builder.getInt32(kMostTurns + 1), builder.getInt32(1),
        [&](Value* turn) {
          emit(builder, Primitive::Pause);
          Value* given = builder.CreateLoad(builder.getInt32Ty(), impatient, true, "impatient");
          builder.CreateStore(builder.CreateLoad(await.getType(), operand(Cell), true), seen);
          emitBranchIf(builder, builder.CreateOr(hasCome(), builder.CreateIsNotNull(given)), done);
          Value* waited = builder.CreateSub(emit(builder, Primitive::Clock), start, "waited");
          Value* late = builder.CreateOr(builder.CreateICmpUGT(waited, operand(Patience)),
                                         builder.CreateICmpEQ(turn, builder.getInt32(kMostTurns)));
          emitIf(builder, late, [&] { builder.CreateStore(builder.getInt32(1), impatient, true); });
        });
  });
  return load(builder, seen);
}

}  // namespace

Value* emitAwait(Builder& builder, Value* cell, Value* seen, Value* tag) {
  CallInst* await = emit(builder, Primitive::Await,
                         {cell, seen, tag, emitParameter(builder, Parameter::Mail),
                          emitParameter(builder, Parameter::Patience)});
  annotate({.instruction = await, .pointerOperand = Cell, .bytes = sizeof(uint64_t)});
  return await;
}

void expandAwaits(Function& kernel) {
  if (callsOf(kernel, Primitive::Await).empty()) return;
  AllocaInst* seen = createVariable(kernel, Type::getInt64Ty(kernel.getContext()), "seen");
  replaceCalls(kernel, Primitive::Await,
               [&](Builder& builder, CallInst& await) { return expand(builder, await, seen); });
  promoteVariables(kernel);
}

}  // namespace twofold::compiler
