#include "compiler/analysis/buffer_uses.h"

#include "compiler/analysis/steering.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;

void BufferUses::noteRead(unsigned argument, const MemoryAccess& access, bool isVolatile) {
  uses_[argument].loads.push_back(access.instruction);
  arguments_->at(argument).read = true;
  uses_[argument].volatileRead |= isVolatile;
}

void BufferUses::noteWrite(unsigned argument, const MemoryAccess& access, bool ambiguous) {
  const AccessKind kind = access.kind;
  writes_.insert(access.instruction);
  ArgumentInfo& info = arguments_->at(argument);
  Use& use = uses_[argument];
  info.written = true;
  info.atomic |= kind >= AccessKind::AtomicAdd;
  info.orderDependent |=
      kind == AccessKind::AtomicOrderDependent || use.writeKind.value_or(kind) != kind;
  use.writeKind = kind;
  use.ambiguousWrite |= ambiguous;
}

void BufferUses::conclude() {
  for (const auto& [index, use] : uses_) {
    ArgumentInfo& argument = arguments_->at(index);
    if (argument.atomic && argument.read) {
      refuseAsUnrepeatable(formatted(
          "it reads {} while updating it with atomics, so what it reads varies from run to run",
          argument.name));
    }
    if (argument.written && use.volatileRead) {
      refuseAsUnrepeatable(
          formatted("it reads {} as volatile while writing it, so it may wait on other groups",
                    argument.name));
    }
    argument.droppable = argument.written && !argument.read && !use.ambiguousWrite;
    argument.steersStores =
        any_of(use.loads, [&](Instruction* load) { return steersStores(*load, writes_); });
  }
}

void checkAtomic(const MemoryAccess& access, const std::string& name, const char* groupMemory) {
  if (!access.instruction->use_empty()) {
    refuseAsUnrepeatable(
        formatted("it depends on the result of {}, which varies from run to run", name));
  }
  const bool setsFlag = all_of(access.values(), [](Value* value) { return isa<Constant>(value); });
  if (groupMemory && access.kind == AccessKind::AtomicOrderDependent && !setsFlag) {
    refuseAsUnrepeatable(
        formatted("what {} leaves in {} memory varies from run to run", name, groupMemory));
  }
}

}  // namespace twofold::compiler
