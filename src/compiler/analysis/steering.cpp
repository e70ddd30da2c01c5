#include "compiler/analysis/steering.h"

#include <llvm/ADT/SetVector.h>

#include "compiler/ir/memory_access.h"

namespace twofold::compiler {
using namespace llvm;

bool steersStores(Instruction& load, const SmallPtrSetImpl<Instruction*>& bufferWrites) {
  SetVector<Instruction*> dependent;
  dependent.insert(&load);
  for (size_t index = 0; index < dependent.size(); ++index) {
    for (const Use& use : dependent[index]->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (user->isTerminator()) return true;
      const std::optional<MemoryAccess> access = memoryAccessOf(*user);
      if (!access || access->kind == AccessKind::Read) {
        dependent.insert(user);
        continue;
      }
      const unsigned operand = use.getOperandNo();
      if (operand < access->firstValueOperand || operand >= access->endValueOperand ||
          !bufferWrites.contains(user))
        return true;
    }
  }
  return false;
}

}  // namespace twofold::compiler
