#include "compiler/passes/place/place_on_part.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitMovedId(Builder& builder, unsigned dimension) {
  Value* id =
      builder.CreateTrunc(emit(builder, Primitive::GroupId, dimension), builder.getInt32Ty());
  return builder.CreateAdd(id, emitParameter(builder, Parameter::FirstGroup, dimension), "group");
}

Value* emitIdInRun(Builder& builder, unsigned dimension) {
  Value* rest = emitMovedId(builder, 0);
  for (unsigned faster = 0; faster < dimension; ++faster)
    rest = builder.CreateUDiv(rest, emitParameter(builder, Parameter::GroupCount, faster));
  return builder.CreateURem(rest, emitParameter(builder, Parameter::GroupCount, dimension),
                            "group");
}

// Such a load is only for memory that nothing writes while the kernel runs, so the assembler
// may move it in front of the wait.
void makeCoherent(Instruction& instruction) {
  const StringRef opcode = ptxOpcodeOf(instruction);
  if (opcode != "ldu" && (opcode != "ld" || !hasPtxModifier(instruction, "nc"))) return;
  auto& call = cast<CallInst>(instruction);
  const auto* code = cast<InlineAsm>(call.getCalledOperand());
  const auto [before, after] = ptxTextOf(call).drop_front(opcode.size()).split(".nc");
  call.setCalledOperand(InlineAsm::get(code->getFunctionType(), ("ld" + before + after).str(),
                                       code->getConstraintString(), code->hasSideEffects()));
}

}  // namespace

void placeOnPart(Function& kernel, Instrument instrument) {
  replaceCalls(kernel, Primitive::OriginalGroupId, [&](Builder& builder, CallInst& call) {
    return instrument == Instrument::Trace ? emitIdInRun(builder, dimensionOf(call))
                                           : emitMovedId(builder, dimensionOf(call));
  });
  replaceCalls(kernel, Primitive::OriginalGroupCount, [](Builder& builder, CallInst& call) {
    return emitParameter(builder, Parameter::GroupCount, dimensionOf(call));
  });
}

void startEarly(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) makeCoherent(instruction);
  Builder builder(prependBlock(kernel));
  emitPtx(builder, "griddepcontrol.wait", {}, {});
}

}  // namespace twofold::compiler
