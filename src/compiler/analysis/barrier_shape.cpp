#include "compiler/analysis/barrier_shape.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include "compiler/analysis/divergence.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// The optimiser turns the counter of a loop of two rounds into a flag, which PoCL mishandles.
bool hasAtMostTwoRounds(const Loop& loop, DominatorTree& tree, LoopInfo& loops) {
  Function& kernel = *loop.getHeader()->getParent();
  const TargetLibraryInfoImpl known(kernel.getParent()->getTargetTriple());
  TargetLibraryInfo library(known);
  AssumptionCache assumptions(kernel);
  const unsigned tests = ScalarEvolution(kernel, library, assumptions, tree, loops)
                             .getSmallConstantMaxTripCount(&loop);
  return tests != 0 && tests <= 3;
}

}  // namespace

BarrierShape barrierShapeOf(Function& kernel) {
  const SmallVector<CallInst*> barriers = callsOf(kernel, Primitive::Barrier);
  if (barriers.empty()) return BarrierShape::None;
  if (hasDivergentBarrier(kernel)) return BarrierShape::Divergent;
  DominatorTree before(kernel);
  const PostDominatorTree after(kernel);
  LoopInfo loops(before);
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
  if (!all_of(barriers, isPlain) || (onlyLoop && hasAtMostTwoRounds(*onlyLoop, before, loops)))
    return BarrierShape::Tangled;
  return BarrierShape::Plain;
}

}  // namespace twofold::compiler
