#include "compiler/passes/place/avoid_quarantine.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/place/virtualize_ids.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitHeaderWord(Builder& builder, unsigned word) {
  return emitWord(builder, emitParameter(builder, Parameter::Control), word);
}

Value* emitCount(Builder& builder, unsigned word) {
  return emitAtomic(builder, AtomicRMWInst::Add, emitHeaderWord(builder, word),
                    builder.getInt32(1));
}

// Counts this group, and says whether all that were launched have been counted.
Value* emitCountsLast(Builder& builder, unsigned word) {
  Value* counted = builder.CreateAdd(emitCount(builder, word), builder.getInt32(1));
  Value* groups =
      builder.CreateTrunc(emit(builder, Primitive::GroupCount, 0), builder.getInt32Ty());
  return builder.CreateICmpEQ(counted, groups, "last");
}

// PoCL miscompiles a loop whose leader blocks are not fenced by barriers on both sides.
void inLeader(Builder& builder, function_ref<void()> body) {
  emit(builder, Primitive::Barrier, kLocalFence);
  emitIf(builder, builder.CreateIsNull(emitLinearLocalId(builder), "leader"), body);
  emit(builder, Primitive::Barrier, kLocalFence);
}

void emitDecideWhetherToWork(Builder& builder, Value* works) {
  Value* unit = builder.CreateAnd(emit(builder, Primitive::Unit), layout::kMaxUnits - 1);
  Value* side = builder.CreateLoad(
      builder.getInt32Ty(), emitWord(builder, emitHeaderWord(builder, layout::kSideTable), unit));
  builder.CreateStore(builder.getInt32(1), works);
  emitIf(builder, builder.CreateICmpEQ(side, builder.getInt32(layout::kSideExcluded)), [&] {
    Value* isLast = emitCountsLast(builder, layout::kOwnGroupsExcluded);
    builder.CreateStore(builder.CreateZExt(isLast, builder.getInt32Ty()), works);
  });
}

void emitDrawOrLeave(Builder& builder, Value* works, Value* drawn) {
  Value* total = emitParameter(builder, Parameter::GroupTotal);
  builder.CreateStore(total, drawn);
  emitIf(builder, builder.CreateIsNotNull(builder.CreateLoad(builder.getInt32Ty(), works)),
         [&] { builder.CreateStore(emitCount(builder, layout::kOwnTickets), drawn); });
  emitIf(builder, builder.CreateICmpUGE(builder.CreateLoad(builder.getInt32Ty(), drawn), total),
         [&] {
           emitIf(builder, emitCountsLast(builder, layout::kOwnGroupsDone), [&] {
             for (const unsigned word :
                  {layout::kOwnTickets, layout::kOwnGroupsExcluded, layout::kOwnGroupsDone})
               builder.CreateStore(builder.getInt32(0), emitHeaderWord(builder, word));
           });
         });
}

}  // namespace

void avoidQuarantine(Function& kernel) {
  virtualizeIds(kernel);
  Instruction* end = unifyReturns(kernel);
  Instruction* toBody = prependBlock(kernel);
  Value* works = createLocalWord(kernel, "works");
  Value* drawn = createLocalWord(kernel, "drawn");

  Builder builder(toBody);
  inLeader(builder, [&] { emitDecideWhetherToWork(builder, works); });
  BasicBlock* nextGroup = toBody->getParent()->splitBasicBlock(toBody, "next_group");
  builder.SetInsertPoint(toBody);
  inLeader(builder, [&] { emitDrawOrLeave(builder, works, drawn); });
  Value* group = builder.CreateLoad(builder.getInt32Ty(), drawn, "group");
  emitReturnIf(builder,
               builder.CreateICmpUGE(group, emitParameter(builder, Parameter::GroupTotal)));
  std::array<Value*, 3> ids{};
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    Value* count = emitParameter(builder, Parameter::GroupCount, dimension);
    ids.at(dimension) = builder.CreateURem(group, count, "group");
    group = builder.CreateUDiv(group, count, "row");
  }
  Builder(end).CreateBr(nextGroup);
  end->eraseFromParent();

  replaceCalls(kernel, Primitive::OriginalGroupId,
               [&](Builder&, CallInst& call) { return ids.at(dimensionOf(call)); });
  replaceCalls(kernel, Primitive::OriginalGroupCount, [](Builder& here, CallInst& call) {
    return emitParameter(here, Parameter::GroupCount, dimensionOf(call));
  });
}

}  // namespace twofold::compiler
