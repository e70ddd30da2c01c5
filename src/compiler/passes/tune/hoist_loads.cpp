#include "compiler/passes/tune/hoist_loads.h"

#include <llvm/ADT/SetVector.h>

#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Each holds a register until its store.
constexpr unsigned kMostLoadsAtOnce = 8;

bool isPlain(Instruction& instruction, StringRef opcode, ptx::Space space) {
  return ptxOpcodeOf(instruction) == opcode && memoryAccessOf(instruction) &&
         ptxSpaceOf(instruction) == space &&
         none_of(std::array{"volatile", "relaxed", "acquire", "release", "mmio", "async"},
                 [&](const char* order) { return hasPtxModifier(instruction, order); });
}

bool isPure(const Instruction& instruction) {
  return !instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects();
}

// With the arithmetic of its address. False if that needs more than arithmetic.
bool hoist(Instruction& load, Instruction& place) {
  SetVector<Instruction*> moved;
  moved.insert(&load);
  for (size_t index = 0; index < moved.size(); ++index) {
    for (Value* operand : moved[index]->operand_values()) {
      auto* source = dyn_cast<Instruction>(operand);
      if (!source || source->getParent() != place.getParent() || source->comesBefore(&place))
        continue;
      if (!isPure(*source)) return false;
      moved.insert(source);
    }
  }
  auto inOrder = moved.takeVector();
  sort(inOrder,
       [](const Instruction* one, const Instruction* other) { return one->comesBefore(other); });
  for (Instruction* instruction : inOrder) instruction->moveBefore(place.getIterator());
  return true;
}

}  // namespace

void hoistLoads(Function& kernel) {
  for (BasicBlock& block : kernel) {
    Instruction* firstStore = nullptr;
    unsigned hoisted = 0;
    for (Instruction& instruction : make_early_inc_range(block)) {
      if (isPlain(instruction, "st", ptx::Space::Shared)) {
        if (firstStore) continue;
        firstStore = &instruction;
        hoisted = 1;
      } else if (isPlain(instruction, "ld", ptx::Space::Global)) {
        if (firstStore && (++hoisted > kMostLoadsAtOnce || !hoist(instruction, *firstStore)))
          firstStore = nullptr;
      } else if (!isPure(instruction)) {
        firstStore = nullptr;
      }
    }
  }
}

}  // namespace twofold::compiler
