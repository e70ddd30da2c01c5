#include "compiler/passes/compare/flag_stray_writes.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Only the first byte is tested, since a write that is wider than one is aligned.
Value* emitIsOutside(Builder& builder, const BufferWrite& write, Argument* argument) {
  const unsigned index = argument->getArgNo();
  const LogicalAddress address = emitLogicalAddress(builder, {write.access, {argument}});
  Value* offset =
      builder.CreateAdd(address.offset, emitParameter(builder, Parameter::OffsetInRegion, index));
  return builder.CreateICmpUGE(offset, emitParameter(builder, Parameter::RegionBytes, index));
}

}  // namespace

void flagStrayWrites(const std::vector<BufferWrite>& writes) {
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(writes)) {
    Builder builder(write.access.instruction);
    Value* strays = builder.getTrue();
    for (Argument* candidate : write.candidates)
      strays = builder.CreateAnd(emitIsOutside(builder, write, candidate), strays, "strays");
    emitIf(builder, strays, [&] {
      builder.CreateStore(builder.getInt32(1), emitSlotWord(builder, layout::kEscaped));
    });
  }
}

}  // namespace twofold::compiler
