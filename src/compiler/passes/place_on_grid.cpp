#include "compiler/passes/place_on_grid.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/define_undefined.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Value* emitOwnRecord(Builder& builder) {
  Value* group = emitLinearGroupId(builder);
  Value* chunk = builder.CreateLShr(group, emitParameter(builder, Parameter::ChunkShift), "chunk");
  return emitChunkRecord(builder, emit(builder, Primitive::Replica), chunk);
}

void emitRecordUnit(Builder& builder) {
  Value* lastInChunk =
      builder.CreateSub(emitParameter(builder, Parameter::ChunkSize), builder.getInt32(1));
  Value* place = builder.CreateAnd(emitLinearGroupId(builder), lastInChunk);
  emitIf(builder, builder.CreateIsNull(place, "first_in_chunk"), [&] {
    emitIf(builder, builder.CreateIsNull(emitLinearLocalId(builder), "leader"), [&] {
      Value* record = emitOwnRecord(builder);
      Value* unit = emit(builder, Primitive::Unit);
      emitOpenRecord(builder, record, unit);
      emitCloseRecord(builder, record, unit);
    });
  });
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
                 bool stagger) {
  Builder builder(unifyReturns(kernel));
  if (fingerprint) fingerprint->emitPublish(builder, emitOwnRecord(builder), traits);
  // The return below makes our barrier conditional. PoCL then gives each path out of the body its
  // own exit, and sends all work-items down the path of the first, past any bounds check.
  if (traits.serialLanes) emit(builder, Primitive::Barrier, kLocalFence);

  Instruction* toBody = prependBlock(kernel);
  builder.SetInsertPoint(toBody);
  emitReturnIf(builder, emitHalted(builder));
  emitRecordUnit(builder);
  emitZeroLocalMemory(builder, localMemoryOf(kernel), traits);
  // On a CPU this also keeps the above out of the loop over the body, which can then vectorise.
  emit(builder, Primitive::Barrier, kLocalFence);
  if (fingerprint) fingerprint->emitReset(builder);
  resolvePlaceholders(kernel, stagger);
}

}  // namespace twofold::compiler
