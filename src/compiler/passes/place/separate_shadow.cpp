#include "compiler/passes/place/separate_shadow.h"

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

// On a grid, it is by a twin parameter that the runtime knows to pass the originals.
void keepTwins(Function& kernel) {
  for (Instruction& instruction : kernel.getEntryBlock()) {
    const auto parameter = parameterOf(instruction);
    if (parameter && parameter->kind == Parameter::Twin) {
      cast<CallInst>(instruction).getCalledFunction()->removeFnAttr(Attribute::WillReturn);
    }
  }
}

void runInPrimary(Instruction& instruction) {
  Builder builder(&instruction);
  executeOnlyIf(instruction, builder.CreateIsNull(emit(builder, Primitive::Replica)));
}

}  // namespace

void separateShadow(Function& kernel, const KernelFacts& facts, const Variant& variant) {
  for (Instruction* output : facts.outputs) {
    // What the call returns would differ between replicas; printf reports success as 0.
    if (!output->use_empty()) output->replaceAllUsesWith(Constant::getNullValue(output->getType()));
    runInPrimary(*output);
  }
  if (variant.logs()) {
    for (const BufferWrite& each : concat<const BufferWrite>(facts.writes, facts.loggedReads))
      runInPrimary(*each.access.instruction);
    return resolveOriginalAddresses(kernel);
  }
  const bool comparesBuffers =
      variant.instrument == Instrument::None || variant.instrument == Instrument::ShortFingerprint;
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const BufferWrite& write : reverse(facts.writes)) {
    if (write.permitted) executeOnlyIf(*write.access.instruction, write.permitted);
    if (write.candidates.empty()) continue;
    const unsigned argument = write.candidates.front()->getArgNo();
    if (comparesBuffers || !facts.manifest.arguments[argument].droppable) continue;
    Builder builder(write.access.instruction);
    Value* stores = emitParameter(builder, Parameter::ShadowStores, argument);
    executeOnlyIf(*write.access.instruction,
                  builder.CreateICmpULE(emit(builder, Primitive::Replica), stores, "commit"));
  }
  const bool needsOriginals = !callsOf(kernel, Primitive::OriginalAddress).empty();
  if (variant.wrapping == Wrapping::SelfPlaced) {
    selectTwins(kernel, facts.manifest, variant.twinInputs || facts.manifest.writesThroughPointers);
  } else if (needsOriginals) {
    selectTwins(kernel, facts.manifest, true);
    keepTwins(kernel);
  }
  resolveOriginalAddresses(kernel);
}

void resolveOriginalAddresses(Function& kernel) {
  replaceCalls(kernel, Primitive::OriginalAddress, [&](Builder& builder, CallInst& call) {
    return builder.CreatePtrToInt(kernel.getArg(dimensionOf(call)), call.getType());
  });
}

}  // namespace twofold::compiler
