#include "compiler/passes/separate_shadow.h"

#include "compiler/ir/builder.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Choosing a pointer at run time costs registers and read-only loads, so inputs keep theirs.
void selectTwins(Function& kernel, const KernelManifest& manifest, bool twinInputs) {
  Builder builder(&*kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* shadow = builder.CreateIsNotNull(emit(builder, Primitive::Replica), "shadow");
  for (const auto [argument, info] : zip(kernel.args(), manifest.arguments)) {
    if (info.kind != ArgumentKind::Buffer) continue;
    if (!info.written && !twinInputs) {
      argument.addAttr(Attribute::NoAlias);
      argument.addAttr(Attribute::ReadOnly);
      continue;
    }
    Value* twin = emitParameter(builder, Parameter::Twin, argument.getArgNo());
    Value* chosen = builder.CreateSelect(shadow, twin, &argument, argument.getName() + ".");
    argument.replaceUsesWithIf(chosen, [&](const Use& use) { return use.getUser() != chosen; });
  }
}

}  // namespace

void separateShadow(Function& kernel, const KernelFacts& facts, const Variant& variant) {
  for (Instruction* output : facts.outputs) {
    // What the call returns would differ between replicas; printf reports success as 0.
    if (!output->use_empty()) output->replaceAllUsesWith(Constant::getNullValue(output->getType()));
    Builder builder(output);
    executeOnlyIf(*output, builder.CreateIsNull(emit(builder, Primitive::Replica)));
  }
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(facts.writes)) {
    const unsigned argument = write.candidates.front()->getArgNo();
    if (variant.instrument == Instrument::None || !facts.manifest.arguments[argument].droppable) {
      continue;
    }
    Builder builder(write.access.instruction);
    Value* stores = emitParameter(builder, Parameter::ShadowStores, argument);
    executeOnlyIf(*write.access.instruction,
                  builder.CreateICmpULE(emit(builder, Primitive::Replica), stores, "commit"));
  }
  if (variant.wrapping == Wrapping::SelfPlaced)
    selectTwins(kernel, facts.manifest, variant.twinInputs);
}

}  // namespace twofold::compiler
