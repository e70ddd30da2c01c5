#include "compiler/passes/prepare/zero_private_memory.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>

#include "compiler/ir/builder.h"
#include "compiler/passes/prepare/define_undefined.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Each costs a copy of the zeroing code.
constexpr size_t kMaxPlaces = 16;

/// Blocks outside all loops, of which a work-item passes one before any access.
SmallVector<BasicBlock*> placesBefore(Function& kernel, ArrayRef<Instruction*> accesses) {
  const DominatorTree tree(kernel);
  CycleInfo cycles;
  cycles.compute(kernel);
  const auto outsideLoops = [&](BasicBlock* block) {
    while (cycles.getCycle(block)) block = tree.getNode(block)->getIDom()->getBlock();
    return block;
  };
  SetVector<BasicBlock*> blocks;
  for (Instruction* access : accesses) blocks.insert(outsideLoops(access->getParent()));
  SmallVector<BasicBlock*> places;
  for (BasicBlock* block : blocks) {
    if (none_of(blocks, [&](BasicBlock* other) { return tree.properlyDominates(other, block); }))
      places.push_back(block);
  }
  if (places.size() <= kMaxPlaces) return places;
  BasicBlock* common = places.front();
  for (BasicBlock* place : places) common = tree.findNearestCommonDominator(common, place);
  return {outsideLoops(common)};
}

}  // namespace

void zeroPrivateMemory(Function& kernel, ArrayRef<Instruction*> accesses) {
  if (accesses.empty()) return;
  Instruction* start = prependBlock(kernel);
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : *start->getParent()) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
  }
  Builder builder(start);
  AllocaInst* dirty = createVariable(kernel, builder.getInt1Ty(), "dirty");
  builder.CreateStore(builder.getTrue(), dirty);
  for (BasicBlock* place : placesBefore(kernel, accesses)) {
    builder.SetInsertPoint(place->getFirstInsertionPt());
    emitIf(builder, load(builder, dirty), [&] {
      for (AllocaInst* variable : variables) emitZeroPrivateMemory(builder, *variable);
    });
    builder.CreateStore(builder.getFalse(), dirty);
  }
}

}  // namespace twofold::compiler
