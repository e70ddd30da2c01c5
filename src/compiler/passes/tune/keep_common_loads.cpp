#include "compiler/passes/tune/keep_common_loads.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/tune/movable.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// The test of whether they are there costs as much as a load.
constexpr size_t kFewestLoads = 2;
// The assembler squeezes a small kernel into 32 registers, at the price of loading one word after
// another. For more loads than fit, it is allowed more.
constexpr size_t kLoadsThatFit = 5;
constexpr size_t kLoadsWithMoreRegisters = 12;
constexpr unsigned kMoreRegisters = 40;
// A longer kernel needs its registers for itself.
constexpr unsigned kLongestKernel = 256;

bool loadsConstantWord(Instruction& instruction) {
  const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
  return access && isConstantLoad(*access) && access->bytes <= sizeof(uint32_t) &&
         !instruction.getType()->isStructTy();
}

// Moves it, and what it needs of its block, in front of `place`.
void moveUp(Instruction& instruction, Instruction& place) {
  if (instruction.getParent() != place.getParent() || !place.comesBefore(&instruction)) return;
  for (Value* operand : instruction.operands()) {
    if (auto* needed = dyn_cast<Instruction>(operand)) moveUp(*needed, place);
  }
  instruction.moveBefore(place.getIterator());
}

void loadOnce(Function& kernel, ArrayRef<Instruction*> loads) {
  Builder atStart(kernel.getEntryBlock().getTerminator());
  const auto variableFor = [&](Type* type, const char* name) {
    AllocaInst* variable = createVariable(kernel, type, name);
    atStart.CreateStore(Constant::getNullValue(type), variable);
    return variable;
  };
  AllocaInst* loaded = variableFor(atStart.getInt1Ty(), "loaded");
  Instruction& first = *loads.front();
  for (Instruction* each : loads.drop_front()) moveUp(*each, first);
  SmallVector<AllocaInst*> kept;
  for (Instruction* each : loads) kept.push_back(variableFor(each->getType(), "kept"));
  Builder builder(first.getNextNode());
  emitIf(builder, builder.CreateNot(load(builder, loaded)), [&] {
    builder.CreateStore(builder.getTrue(), loaded);
    for (const auto [each, variable] : zip(loads, kept))
      builder.CreateStore(builder.Insert(each->clone()), variable);
  });
  for (const auto [each, variable] : zip(loads, kept)) {
    each->replaceAllUsesWith(load(builder, variable));
    each->eraseFromParent();
  }
}

}  // namespace

void keepCommonLoads(Function& kernel) {
  if (kernel.getInstructionCount() > kLongestKernel) return;
  DenseSet<const Value*> common;
  const auto isCommon = [&](Value* value) {
    return !isa<Instruction>(value) || common.contains(value);
  };
  MapVector<BasicBlock*, SmallVector<Instruction*>> loads;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
    for (Instruction& instruction : *block) {
      const std::optional<Primitive> primitive = primitiveOf(instruction);
      if (primitive == Primitive::OriginalGroupId || primitive == Primitive::Replica ||
          !all_of(instruction.operands(), isCommon)) {
        continue;
      }
      if (followsFromOperands(instruction)) common.insert(&instruction);
      if (loadsConstantWord(instruction)) loads[block].push_back(&instruction);
    }
  }
  size_t kept = 0;
  for (const auto& [block, ofBlock] : loads) {
    if (ofBlock.size() < kFewestLoads || kept + ofBlock.size() > kLoadsWithMoreRegisters) continue;
    kept += ofBlock.size();
    loadOnce(kernel, ofBlock);
  }
  if (kept > kLoadsThatFit) kernel.addFnAttr(kRegistersAttribute, std::to_string(kMoreRegisters));
}

}  // namespace twofold::compiler
