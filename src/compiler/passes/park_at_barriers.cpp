#include "compiler/passes/park_at_barriers.h"

#include "compiler/ir/builder.h"

namespace twofold::compiler {
using namespace llvm;

void parkAtBarriers(Builder& builder) {
  Instruction* resume = &*builder.GetInsertPoint();
  replaceCalls(*resume->getFunction(), Primitive::Barrier, [](Builder& inBody, CallInst&) {
    return emit(inBody, Primitive::VotingBarrier, 1);
  });
  BasicBlock* parked = resume->getParent()->splitBasicBlock(resume, "parked");
  builder.SetInsertPoint(resume);
  emitBranchIf(builder, builder.CreateIsNotNull(emit(builder, Primitive::VotingBarrier, 0U)),
               parked);
}

}  // namespace twofold::compiler
