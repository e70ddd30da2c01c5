#include "compiler/passes/stand_in_for_returned.h"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/park_at_barriers.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitIncomplete(Builder& builder) {
  Value* active = emitPtx(builder, "activemask.b32 #0", builder.getInt32Ty(), {});
  return builder.CreateICmpNE(active, builder.getInt32(~0U), "incomplete");
}

/// Returns the lanes of `mask` that want an operation, once all of them want this one. With no
/// mask, returns once no lane wants any.
Value* emitRollCall(Builder& builder, Value* mask) {
  Instruction* resume = &*builder.GetInsertPoint();
  BasicBlock* again = resume->getParent()->splitBasicBlock(resume, "roll_call");
  builder.SetInsertPoint(resume);
  Type* word = builder.getInt32Ty();
  Value* wanting =
      emitPtx(builder, "vote.sync.ballot.b32 #0, $0, -1", word, builder.getInt1(mask != nullptr));
  Value* needed = mask ? builder.CreateAnd(mask, wanting) : wanting;
  // A lane without a mask is not in the ballot, so its key is 0. Every key is made from the ballot,
  // or else the assembler could swap the two steps in one place and not in another.
  Value* key = mask ? needed
                    : builder.CreateAnd(wanting, emitPtx(builder, "mov.u32 #0, %lanemask_eq", word,
                                                         {}, PtxEffect::None));
  Value* alike = emitPtx(builder, "match.any.sync.b32 #0, $0, -1", word, key);
  emitBranchIf(builder,
               builder.CreateIsNotNull(builder.CreateAnd(needed, builder.CreateNot(alike))), again);
  return needed;
}

void emitStandBy(Builder& builder) {
  emitIf(builder, emitIncomplete(builder), [&] { emitRollCall(builder, nullptr); });
}

/// The lane that a shuffle reads, as the PTX manual defines it.
Value* emitSourceLane(Builder& builder, const CallInst& shuffle) {
  Value* lane = emitPtx(builder, "mov.u32 #0, %laneid", builder.getInt32Ty(), {}, PtxEffect::None);
  Value* operand = builder.CreateAnd(shuffle.getArgOperand(shuffle.arg_size() - 3), 31);
  Value* control = shuffle.getArgOperand(shuffle.arg_size() - 2);
  Value* segment = builder.CreateAnd(builder.CreateLShr(control, 8), 31);
  Value* within = builder.CreateXor(segment, 31);
  Value* first = builder.CreateAnd(lane, segment);
  Value* bound = builder.CreateOr(first, builder.CreateAnd(control, within));
  if (hasPtxModifier(shuffle, "up")) {
    Value* source = builder.CreateSub(lane, operand);
    return builder.CreateSelect(builder.CreateICmpSGE(source, bound), source, lane);
  }
  Value* source = builder.CreateOr(first, builder.CreateAnd(operand, within));
  if (hasPtxModifier(shuffle, "down")) source = builder.CreateAdd(lane, operand);
  if (hasPtxModifier(shuffle, "bfly")) source = builder.CreateXor(lane, operand);
  return builder.CreateSelect(builder.CreateICmpSLE(source, bound), source, lane);
}

void addPathForIncompleteWarp(CallInst& operation, Value* incomplete) {
  const SmallVector<Use*> uses(make_pointer_range(operation.uses()));
  Instruction* slowEnd = nullptr;
  Instruction* fastEnd = nullptr;
  SplitBlockAndInsertIfThenElse(incomplete, operation.getIterator(), &slowEnd, &fastEnd);
  BasicBlock* join = operation.getParent();
  operation.moveBefore(fastEnd->getIterator());

  Builder builder(slowEnd);
  const unsigned maskOperand = operation.arg_size() - 1;
  Value* present = emitRollCall(builder, operation.getArgOperand(maskOperand));
  auto* masked = cast<CallInst>(builder.Insert(operation.clone()));
  masked->setArgOperand(maskOperand, present);

  SmallVector<Value*, 2> results;
  for (const auto [position, type] : enumerate(resultTypesOf(operation))) {
    const auto index = static_cast<unsigned>(position);
    builder.SetInsertPoint(slowEnd);
    Value* slow = emitResult(builder, *masked, index);
    if (index == 0 && ptxOpcodeOf(operation) == "shfl") {
      Value* bit =
          builder.CreateAnd(builder.CreateLShr(present, emitSourceLane(builder, operation)), 1);
      slow = builder.CreateSelect(builder.CreateIsNotNull(bit), slow, Constant::getNullValue(type));
    }
    builder.SetInsertPoint(fastEnd);
    Value* fast = emitResult(builder, operation, index);
    builder.SetInsertPoint(join->begin());
    PHINode* result = builder.CreatePHI(type, 2);
    result->addIncoming(slow, slowEnd->getParent());
    result->addIncoming(fast, fastEnd->getParent());
    results.push_back(result);
  }
  for (Use* use : uses) {
    if (auto* part = dyn_cast<ExtractValueInst>(use->getUser())) {
      part->replaceAllUsesWith(results[part->getIndices()[0]]);
      part->eraseFromParent();
    } else {
      use->set(results[0]);
    }
  }
}

}  // namespace

void standInForReturned(Function& kernel, const EarlyReturns& returns, const TargetTraits& traits) {
  if (!returns.beforeBarrier && returns.warpOperations.empty()) return;
  if (!traits.votingBarrier) {
    throw Refusal(
        "threads may return while others wait for them, which Twofold supports from sm_70 on");
  }
  // Lanes that enter a block together run all of it.
  DenseMap<BasicBlock*, Value*> incompleteIn;
  SmallVector<std::pair<CallInst*, Value*>> operations;
  for (CallInst* operation : returns.warpOperations) {
    Builder builder(operation);
    Value*& incomplete = incompleteIn[operation->getParent()];
    if (!incomplete) incomplete = emitIncomplete(builder);
    operations.emplace_back(operation, incomplete);
  }
  for (const auto& [operation, incomplete] : reverse(operations))
    addPathForIncompleteWarp(*operation, incomplete);
  for (CallInst* barrier : reverse(returns.barriers)) {
    Builder builder(barrier);
    emitStandBy(builder);
  }

  Builder builder(unifyReturns(kernel));
  if (returns.beforeBarrier) {
    parkAtBarriers(builder);
  } else {
    emitStandBy(builder);
  }
}

}  // namespace twofold::compiler
