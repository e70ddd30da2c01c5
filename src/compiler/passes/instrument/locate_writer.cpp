#include "compiler/passes/instrument/locate_writer.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;

void locateWriter(const std::vector<BufferWrite>& writes) {
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(writes)) {
    Builder builder(write.access.instruction);
    const LogicalAddress address = emitLogicalAddress(builder, write);
    Value* sameArgument =
        write.untranslated ? builder.getTrue()
                           : builder.CreateICmpEQ(address.argument,
                                                  emitParameter(builder, Parameter::WatchArgument));
    Value* distance =
        builder.CreateSub(emitParameter(builder, Parameter::WatchOffset), address.offset);
    Value* covers = builder.CreateICmpULT(distance, builder.getInt64(write.access.bytes));
    emitIf(builder, builder.CreateAnd(sameArgument, covers), [&] {
      Value* group = builder.CreateAdd(emitLinearGroupId(builder), builder.getInt32(1));
      builder.CreateStore(group, emitSlotWord(builder, layout::kWatchedGroup));
    });
  }
}

}  // namespace twofold::compiler
