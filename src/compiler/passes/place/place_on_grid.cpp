#include "compiler/passes/place/place_on_grid.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/compare/sum_in_leader.h"
#include "compiler/passes/prepare/define_undefined.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitOwnChunk(Builder& builder) {
  Value* group = emitLinearGroupId(builder);
  return builder.CreateLShr(group, emitParameter(builder, Parameter::ChunkShift), "chunk");
}

Value* emitOwnRecord(Builder& builder) {
  Value* chunk = emitOwnChunk(builder);
  return emitChunkRecord(builder, emit(builder, Primitive::Replica), chunk);
}

Value* emitFirstInChunk(Builder& builder) {
  Value* lastInChunk =
      builder.CreateSub(emitParameter(builder, Parameter::ChunkSize), builder.getInt32(1));
  Value* place = builder.CreateAnd(emitLinearGroupId(builder), lastInChunk);
  return builder.CreateIsNull(place, "first_in_chunk");
}

void emitRecordInLeader(Builder& builder, uint32_t leaders = 1) {
  Value* item = emitLinearLocalId(builder);
  emitIf(builder, builder.CreateICmpULT(item, builder.getInt32(leaders), "leader"), [&] {
    Value* record = emitOwnRecord(builder);
    Value* unit = emit(builder, Primitive::Unit);
    emitOpenRecord(builder, record, emitOwnChunk(builder), unit);
    emitCloseRecord(builder, record, unit);
  });
}

// PoCL vectorises the body only if it comes first and shares no loop over work-items with this. The
// second barrier spares the groups that do not record a loop of their own.
void haltAndRecordAfterBody(Builder& atStart, Instruction* end, const TargetTraits& traits,
                            const std::optional<LeaderSum>& sum) {
  BasicBlock* afterBody = end->getParent()->splitBasicBlock(end, "after_body");
  emitBranchIf(atStart, emitHalted(atStart), afterBody);
  Builder builder(end);
  if (traits.serialLanes) emit(builder, Primitive::Barrier, kLocalFence);
  if (sum) {
    emitIf(builder, builder.CreateNot(emitHalted(builder)),
           [&] { sum->emitPublish(builder, [&] { return emitOwnRecord(builder); }); });
    emit(builder, Primitive::Barrier, kLocalFence);
  }
  Value* running = builder.CreateNot(emitHalted(builder));
  emitIf(builder, builder.CreateAnd(running, emitFirstInChunk(builder)), [&] {
    if (traits.serialLanes) emit(builder, Primitive::Barrier, kLocalFence);
    emitRecordInLeader(builder);
  });
}

// Where a path around a barrier joins paths that diverged behind it, PoCL can send all work-items
// down the first one's. So those must have met at a barrier of their own by then.
void haltAndRecordBeforeBody(Builder& builder, Instruction* end,
                             const std::optional<LeaderSum>& sum) {
  Builder atEnd(end);
  if (sum) {
    emit(atEnd, Primitive::Barrier, kLocalFence);
    sum->emitPublish(atEnd, [&] { return emitOwnRecord(atEnd); });
  }
  emit(atEnd, Primitive::Barrier, kLocalFence);
  emitReturnIf(builder, emitHalted(builder));
  emit(builder, Primitive::Barrier, kLocalFence);
  emitIf(builder, emitFirstInChunk(builder), [&] { emitRecordInLeader(builder); });
}

Value* emitNarrow(Builder& builder, Primitive primitive, const CallInst& call) {
  return builder.CreateTrunc(emit(builder, primitive, dimensionOf(call)), call.getType());
}

void resolvePlaceholders(Function& kernel, bool stagger) {
  replaceCalls(kernel, Primitive::Replica, [](Builder& builder, CallInst&) {
    return emitParameter(builder, Parameter::Replica);
  });
  replaceCalls(kernel, Primitive::OriginalGroupId, [&](Builder& builder, CallInst& call) {
    Value* id = emitNarrow(builder, Primitive::GroupId, call);
    if (!stagger) return id;
    Value* start = emitParameter(builder, Parameter::GroupStagger, dimensionOf(call));
    return emitWrapped(builder, id, start, emitNarrow(builder, Primitive::GroupCount, call));
  });
  replaceCalls(kernel, Primitive::OriginalGroupCount, [](Builder& builder, CallInst& call) {
    return emitNarrow(builder, Primitive::GroupCount, call);
  });
}

}  // namespace

void placeOnGrid(Function& kernel, const Fingerprint* fingerprint, const TargetTraits& traits,
                 const Variant& variant) {
  Instruction* end = unifyReturns(kernel);
  Builder builder(end);
  const SmallVector<Value*> memory = localMemoryOf(kernel);
  std::optional<LeaderSum> sum;
  if (variant.instrument == Instrument::ShortFingerprint && traits.serialLanes &&
      LeaderSum::fitsBeside(memory)) {
    sum.emplace(kernel).emitDeposit(builder, *fingerprint, emitOwnRecord(builder), traits);
  } else if (fingerprint) {
    fingerprint->emitPublish(builder, emitOwnRecord(builder), traits);
  }

  const bool bodyHasBarriers =
      traits.serialLanes && (!memory.empty() || !callsOf(kernel, Primitive::Barrier).empty());
  builder.SetInsertPoint(prependBlock(kernel));
  if (!variant.bare && bodyHasBarriers) haltAndRecordBeforeBody(builder, end, sum);
  if (!variant.bare && !bodyHasBarriers) haltAndRecordAfterBody(builder, end, traits, sum);
  emitZeroLocalMemory(builder, memory, traits);
  if (bodyHasBarriers || !memory.empty()) emit(builder, Primitive::Barrier, kLocalFence);
  if (fingerprint) fingerprint->emitReset(builder);
  resolvePlaceholders(kernel, variant.stagger);
}

// All at the start, so that a work-item that returns early leaves as it does in the original.
void placePairsOnGrid(Function& kernel) {
  Builder builder(prependBlock(kernel));
  emitReturnIf(builder, emitHalted(builder));
  emitIf(builder, emitFirstInChunk(builder), [&] { emitRecordInLeader(builder, 2); });
  replaceCalls(kernel, Primitive::Replica, [](Builder& here, CallInst& call) {
    return here.CreateAnd(here.CreateTrunc(emit(here, Primitive::LocalId, 0), call.getType()), 1);
  });
  resolvePlaceholders(kernel, false);
}

}  // namespace twofold::compiler
