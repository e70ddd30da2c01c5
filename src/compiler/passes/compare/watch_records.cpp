#include "compiler/passes/compare/watch_records.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

void emitHalt(Builder& builder) {
  builder.CreateStore(emitParameter(builder, Parameter::Epoch),
                      emitWord(builder, emitParameter(builder, Parameter::Control), layout::kHalt));
}

void emitLeaveNote(Builder& builder) {
  const auto leave = [&](unsigned word, Value* value) {
    builder.CreateStore(value, emitSlotWord(builder, word));
  };
  Value* chunks = emitParameter(builder, Parameter::ChunkCount);
  const auto lacksTickets = [&](unsigned replica) {
    Value* drawn = loadFresh(builder, emitSlotWord(builder, layout::kTickets + replica));
    return builder.CreateICmpULT(drawn, chunks);
  };
  Value* unfinished = lacksTickets(0);
  unfinished = builder.CreateOr(unfinished, lacksTickets(1), "unfinished");
  leave(layout::kUnfinished, builder.CreateZExt(unfinished, builder.getInt32Ty()));
  leave(layout::kGroupsDone, builder.getInt32(0));  // For a resumed launch.
  leave(layout::kLeftEpoch, emitParameter(builder, Parameter::Epoch));
  leave(layout::kLeftChunks, chunks);
  leave(layout::kLeftFirstRecord, emitParameter(builder, Parameter::FirstRecord));
  emitIf(builder, unfinished, [&] { emitHalt(builder); });
}

}  // namespace

Value* emitLeaveAsLast(Builder& builder) {
  AllocaInst* last =
      createVariable(*builder.GetInsertBlock()->getParent(), builder.getInt1Ty(), "last");
  builder.CreateStore(builder.getFalse(), last);
  Value* watches = builder.CreateIsNotNull(emitParameter(builder, Parameter::Watches));
  emitIf(builder, watches, [&] {
    emitDeviceFence(builder);
    Value* before = emitAtomic(builder, AtomicRMWInst::Add,
                               emitSlotWord(builder, layout::kGroupsDone), builder.getInt32(1));
    Value* groups =
        builder.CreateTrunc(emit(builder, Primitive::GroupCount, 0), builder.getInt32Ty());
    Value* done = builder.CreateAdd(before, builder.getInt32(1), "groups_done");
    emitIf(builder, builder.CreateICmpEQ(done, groups), [&] {
      emitDeviceFence(builder);
      emitLeaveNote(builder);
      builder.CreateStore(builder.getTrue(), last);
    });
  });
  return load(builder, last);
}

void emitWatchRecords(Builder& builder) {
  Value* item = emitLinearLocalId(builder);
  Value* chunks = emitParameter(builder, Parameter::ChunkCount);
  emitFor(builder, item, chunks, emitGroupSize(builder), [&](Value* chunk) {
    Value* first = emitChunkRecord(builder, builder.getInt32(0), chunk);
    Value* second = emitChunkRecord(builder, builder.getInt32(1), chunk);
    Value* difference = builder.getInt32(0);
    for (const unsigned word : {layout::kValueSumLow, layout::kValueSumHigh, layout::kAddressSum}) {
      Value* primary = loadFresh(builder, emitWord(builder, first, word));
      Value* shadow = loadFresh(builder, emitWord(builder, second, word));
      difference = builder.CreateOr(difference, builder.CreateXor(primary, shadow), "difference");
    }
    emitIf(builder, builder.CreateIsNotNull(difference), [&] { emitHalt(builder); });
  });
}

}  // namespace twofold::compiler
