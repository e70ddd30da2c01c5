#include "compiler/passes/compare/bound_atomics.h"

#include "compiler/ir/builder.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Nearly all find the word high enough, and reads of one word do not queue as atomics do.
void emitRaise(Builder& builder, unsigned word, Value* value) {
  Value* place = emitSlotWord(builder, word);
  Value* known = builder.CreateLoad(builder.getInt32Ty(), place, /*isVolatile=*/true);
  emitIf(builder, builder.CreateICmpULT(known, value),
         [&] { emitAtomic(builder, AtomicRMWInst::UMax, place, value); });
}

}  // namespace

void boundAtomics(const KernelFacts& facts) {
  const auto dependsOnOrder = [&](const Argument* argument) {
    return facts.manifest.arguments[argument->getArgNo()].orderDependent;
  };
  const auto isScattered = [&](const Argument* argument) {
    return facts.manifest.arguments[argument->getArgNo()].scattered;
  };
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(facts.writes)) {
    const bool mayDiffer = write.access.atomic() && (facts.manifest.orderDependentThroughPointers ||
                                                     any_of(write.candidates, dependsOnOrder));
    if (!mayDiffer && none_of(write.candidates, isScattered)) continue;
    Builder builder(write.access.instruction);
    Value* address =
        builder.CreateAdd(write.access.pointer(), builder.getInt64(write.access.displacement));
    Value* offset = builder.CreateSub(address, emitParameter(builder, Parameter::HeapBase));
    // The shadow's addresses lie above the heap, so only the primary gets in.
    emitIf(
        builder, builder.CreateICmpULT(offset, emitParameter(builder, Parameter::HeapBytes)), [&] {
          Value* page = builder.CreateTrunc(builder.CreateLShr(offset, layout::kPageShift),
                                            builder.getInt32Ty());
          emitRaise(builder, layout::kFirstAtomicPage, builder.CreateNot(page));
          emitRaise(builder, layout::kEndAtomicPage, builder.CreateAdd(page, builder.getInt32(1)));
        });
  }
}

}  // namespace twofold::compiler
