#include "compiler/passes/prepare/sink_products.h"

#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// A negation may stand between the product and the sum.
bool mayFuse(const Instruction& instruction) {
  return is_contained({"mul", "neg"}, ptxOpcodeOf(instruction)) &&
         !hasPtxModifier(instruction, "rn") &&
         any_of(std::array{"f32", "f64", "f16", "f16x2", "bf16", "bf16x2"},
                [&](const char* type) { return hasPtxModifier(instruction, type); });
}

bool mayGetBranch(Instruction& instruction) {
  const auto access = memoryAccessOf(instruction);
  return (access && access->kind != AccessKind::Read) || isWarpOperation(instruction) ||
         isOutput(instruction) || primitiveOf(instruction) == Primitive::Barrier;
}

Instruction* firstUseInBlock(Instruction& instruction) {
  Instruction* first = nullptr;
  for (User* user : instruction.users()) {
    auto* use = cast<Instruction>(user);
    if (use->getParent() != instruction.getParent() || isa<PHINode>(use)) continue;
    if (!first || use->comesBefore(first)) first = use;
  }
  return first;
}

}  // namespace

void sinkProducts(Function& kernel) {
  for (BasicBlock& block : kernel) {
    const Instruction* nextBranch = nullptr;
    const SmallVector<Instruction*> backwards(make_pointer_range(reverse(block)));
    for (Instruction* instruction : backwards) {
      if (mayGetBranch(*instruction)) nextBranch = instruction;
      if (!nextBranch || !mayFuse(*instruction)) continue;
      Instruction* use = firstUseInBlock(*instruction);
      if (use && nextBranch->comesBefore(use)) instruction->moveBefore(use->getIterator());
    }
  }
}

}  // namespace twofold::compiler
