#include "compiler/passes/prepare/narrow_lane_stores.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;

void narrowLaneStores(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (!store || !store->isSimple() || store->getPointerAddressSpace() == kPrivateSpace) continue;
    auto* insert = dyn_cast<InsertElementInst>(store->getValueOperand());
    if (!insert || insert->getNextNode() != store) continue;
    const auto* whole = dyn_cast<LoadInst>(insert->getOperand(0));
    if (!whole || whole->getNextNode() != insert ||
        whole->getPointerOperand() != store->getPointerOperand()) {
      continue;
    }
    Builder builder(store);
    Value* lane = insert->getOperand(1);
    const Align alignment =
        commonAlignment(store->getAlign(), lane->getType()->getScalarSizeInBits() / 8);
    builder.CreateAlignedStore(
        lane, builder.CreateGEP(lane->getType(), store->getPointerOperand(), insert->getOperand(2)),
        alignment);
    store->eraseFromParent();
  }
}

}  // namespace twofold::compiler
