#include "compiler/passes/prepare/carry_values.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/ir/builder.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using EdgeNumbers = DenseMap<const BasicBlock*, unsigned>;

BitVector edgesCrossedBy(const Instruction& value, const EdgeNumbers& edgeInto) {
  BitVector crossed(edgeInto.size());
  SmallPtrSet<const BasicBlock*, 16> seen{value.getParent()};
  SmallVector<const BasicBlock*> pending;
  for (const Use& use : value.uses()) {
    const auto* phi = dyn_cast<PHINode>(use.getUser());
    pending.push_back(phi ? phi->getIncomingBlock(use)
                          : cast<Instruction>(use.getUser())->getParent());
  }
  while (!pending.empty()) {
    const BasicBlock* block = pending.pop_back_val();
    if (!seen.insert(block).second) continue;
    if (const auto edge = edgeInto.find(block); edge != edgeInto.end()) crossed.set(edge->second);
    append_range(pending, predecessors(block));
  }
  return crossed;
}

// Such as a parameter or an id.
bool canBeMadeAgain(const Instruction& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  return (call ? call->doesNotAccessMemory() : isa<CastInst>(value)) &&
         none_of(value.operands(), [](const Value* operand) { return isa<Instruction>(operand); });
}

struct Carrier {
  AllocaInst* variable;
  BitVector edges;
};

Carrier& carrierFor(Function& kernel, Type* type, const BitVector& edges,
                    std::vector<Carrier>& carriers) {
  const auto unused = find_if(carriers, [&](const Carrier& carrier) {
    return carrier.variable->getAllocatedType() == type && !carrier.edges.anyCommon(edges);
  });
  if (unused != carriers.end()) return *unused;
  return carriers.emplace_back(
      Carrier{createVariable(kernel, type, "carried"), BitVector(edges.size())});
}

}  // namespace

void carryValues(Function& kernel, ArrayRef<BranchInst*> edges, Instruction& end) {
  EdgeNumbers edgeInto;
  for (const BranchInst* edge : edges) edgeInto.try_emplace(edge->getSuccessor(0), edgeInto.size());
  std::vector<std::pair<Instruction*, BitVector>> live;
  for (Instruction& value : instructions(kernel)) {
    if (isa<AllocaInst>(value)) continue;
    if (BitVector crossed = edgesCrossedBy(value, edgeInto); crossed.any())
      live.emplace_back(&value, std::move(crossed));
  }

  std::vector<Carrier> carriers;
  for (const auto& [value, crossed] : live) {
    Carrier* carrier =
        canBeMadeAgain(*value) ? nullptr : &carrierFor(kernel, value->getType(), crossed, carriers);
    if (carrier) carrier->edges |= crossed;
    AllocaInst* own = DemoteRegToStack(*value);
    for (const unsigned edge : crossed.set_bits()) {
      Builder before(edges[edge]);
      Builder after(&edges[edge]->getSuccessor(0)->front());
      if (carrier) before.CreateStore(load(before, own), carrier->variable);
      after.CreateStore(carrier ? load(after, carrier->variable) : after.Insert(value->clone()),
                        own);
    }
  }
  // Otherwise what a carrier held last would stay live through every piece.
  for (const Carrier& carrier : carriers) {
    const auto forget = [&](Instruction* place) {
      Builder(place).CreateStore(UndefValue::get(carrier.variable->getAllocatedType()),
                                 carrier.variable);
    };
    forget(&end);
    for (const auto [index, edge] : enumerate(edges)) {
      if (!carrier.edges.test(static_cast<unsigned>(index))) forget(edge);
    }
  }
}

}  // namespace twofold::compiler
