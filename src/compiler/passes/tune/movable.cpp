#include "compiler/passes/tune/movable.h"

#include <llvm/Analysis/ValueTracking.h>

#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;

bool isPlainGlobalLoad(const MemoryAccess& access) {
  return ptxMnemonicOf(*access.instruction).starts_with("ld.global.");
}

bool isConstantLoad(const MemoryAccess& access) {
  return isPlainGlobalLoad(access) && hasPtxModifier(*access.instruction, "nc");
}

bool followsFromOperands(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return !instruction.mayReadFromMemory() && isSafeToSpeculativelyExecute(&instruction);
  if (ptxMnemonicOf(*call).starts_with("ld.param.")) return isa<PtrToIntInst>(call->getOperand(0));
  if (!call->doesNotAccessMemory() || call->mayHaveSideEffects()) return false;
  if (call->isInlineAsm()) return !ptxTextOf(*call).contains('%');
  return primitiveOf(*call) || parameterOf(*call) || isSafeToSpeculativelyExecute(call);
}

}  // namespace twofold::compiler
