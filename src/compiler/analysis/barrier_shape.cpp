#include "compiler/analysis/barrier_shape.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "compiler/analysis/divergence.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;

BarrierShape barrierShapeOf(Function& kernel) {
  const SmallVector<CallInst*> barriers = callsOf(kernel, Primitive::Barrier);
  if (barriers.empty()) return BarrierShape::None;
  if (hasDivergentBarrier(kernel)) return BarrierShape::Divergent;
  const DominatorTree before(kernel);
  const PostDominatorTree after(kernel);
  const LoopInfo loops(before);
  const Loop* onlyLoop = nullptr;
  const auto isPlain = [&](const CallInst* barrier) {
    const BasicBlock* block = barrier->getParent();
    const Loop* loop = loops.getLoopFor(block);
    if (!loop) return after.dominates(block, &kernel.getEntryBlock());
    if (!onlyLoop) onlyLoop = loop;
    const BasicBlock* test = loop->getExitingBlock();
    const BasicBlock* latch = loop->getLoopLatch();
    const bool testsAtOneEnd = test == latch || (test == loop->getHeader() && test != block);
    return loop == onlyLoop && loop->isOutermost() && latch && testsAtOneEnd &&
           before.dominates(block, latch) &&
           after.dominates(loop->getHeader(), &kernel.getEntryBlock());
  };
  return all_of(barriers, isPlain) ? BarrierShape::Plain : BarrierShape::Tangled;
}

}  // namespace twofold::compiler
