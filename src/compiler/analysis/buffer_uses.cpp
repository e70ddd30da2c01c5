#include "compiler/analysis/buffer_uses.h"

#include "compiler/analysis/steering.h"
#include "compiler/analysis/varying_values.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;

void BufferUses::noteRead(unsigned argument, const MemoryAccess& access, bool isVolatile) {
  uses_[argument].loads.push_back(access);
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
  if (!access.atomic()) use.stores.push_back(access);
  use.ambiguousWrite |= ambiguous;
}

void BufferUses::refuseVaryingReads() const {
  for (const auto& [index, use] : uses_) {
    const ArgumentInfo& argument = arguments_->at(index);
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
  }
}

void BufferUses::conclude(Function& kernel) {
  std::vector<Instruction*> loads;
  for (const auto& [index, use] : uses_) {
    for (const MemoryAccess& load : use.loads) loads.push_back(load.instruction);
  }
  const DenseSet<const Value*> fromData = valuesFromData(kernel, loads, writes_);
  const auto isScattered = [&](const MemoryAccess& each) {
    return fromData.contains(each.pointer());
  };
  for (auto& [index, use] : uses_) {
    ArgumentInfo& argument = arguments_->at(index);
    argument.droppable = argument.written && !argument.read && !use.ambiguousWrite;
    argument.steersStores = any_of(use.loads, [&](const MemoryAccess& load) {
      return steersStores(*load.instruction, writes_);
    });
    argument.scattered = any_of(use.stores, isScattered);
    // A thread that updates an element, as in y[index[i]] += x[i], is taken to own it.
    const auto mayReadAnothers = [&](const MemoryAccess& load) {
      return isScattered(load) && none_of(use.stores, [&](const MemoryAccess& store) {
               return store.pointer() == load.pointer();
             });
    };
    use.races = argument.written && ((argument.scattered && argument.steersStores) ||
                                     any_of(use.loads, mayReadAnothers));
  }
}

bool BufferUses::racesOn(unsigned argument) const {
  const auto use = uses_.find(argument);
  return use != uses_.end() && use->second.races;
}

void checkAtomic(const MemoryAccess& access, const std::string& name, const char* groupMemory) {
  if (!showsOrder(access, groupMemory != nullptr)) return;
  refuseAsUnrepeatable(
      access.instruction->use_empty()
          ? formatted("what {} leaves in {} memory varies from run to run", name, groupMemory)
          : formatted("it depends on the result of {}, which varies from run to run", name));
}

}  // namespace twofold::compiler
