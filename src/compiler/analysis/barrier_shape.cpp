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

class Loops {
 public:
  explicit Loops(Function& kernel)
      : kernel_(kernel),
        before_(kernel),
        after_(kernel),
        loops_(before_),
        known_(kernel.getParent()->getTargetTriple()),
        library_(known_),
        assumptions_(kernel),
        evolution_(kernel, library_, assumptions_, before_, loops_) {}

  bool areBarriersPlain(ArrayRef<CallInst*> barriers) {
    return all_of(barriers, [&](CallInst* each) { return isPlainBarrier(each->getParent()); }) &&
           !(onlyLoop_ && hasAtMostTwoRounds(*onlyLoop_));
  }

  /// PoCL adds barriers to each innermost loop that all work-items run alike, and behind the dead
  /// endless loops that its optimiser can make of one whose count varies. Call it after
  /// areBarriersPlain.
  bool areAddedBarriersPlain(const Divergence& divergence) {
    return all_of(loops_.getLoopsInPreorder(), [&](const Loop* loop) {
      if (loop == onlyLoop_) return true;
      if (evolution_.getSmallConstantTripCount(loop) == 0) return false;
      return !loop->isInnermost() || divergence.isDivergent(loop->getHeader()) ||
             isNeverSkipped(loop->getHeader(), loop->getParentLoop());
    });
  }

 private:
  bool isNeverSkipped(const BasicBlock* block, const Loop* around) const {
    if (!around) return after_.dominates(block, &kernel_.getEntryBlock());
    return around == onlyLoop_ && before_.dominates(block, around->getLoopLatch());
  }

  bool isPlainBarrier(const BasicBlock* block) {
    const Loop* loop = loops_.getLoopFor(block);
    if (!loop) return isNeverSkipped(block, nullptr);
    if (!onlyLoop_) onlyLoop_ = loop;
    const BasicBlock* test = loop->getExitingBlock();
    const BasicBlock* latch = loop->getLoopLatch();
    const bool testsAtOneEnd = test == latch || (test == loop->getHeader() && test != block);
    return loop->isOutermost() && latch && testsAtOneEnd && isNeverSkipped(block, loop) &&
           isNeverSkipped(loop->getHeader(), nullptr);
  }

  // The optimiser turns the counter of a loop of two rounds into a flag, which PoCL mishandles.
  bool hasAtMostTwoRounds(const Loop& loop) {
    const unsigned tests = evolution_.getSmallConstantMaxTripCount(&loop);
    return tests != 0 && tests <= 3;
  }

  Function& kernel_;
  DominatorTree before_;
  PostDominatorTree after_;
  LoopInfo loops_;
  TargetLibraryInfoImpl known_;
  TargetLibraryInfo library_;
  AssumptionCache assumptions_;
  ScalarEvolution evolution_;
  const Loop* onlyLoop_ = nullptr;
};

}  // namespace

BarrierShape barrierShapeOf(Function& kernel) {
  const SmallVector<CallInst*> barriers = callsOf(kernel, Primitive::Barrier);
  if (barriers.empty()) return BarrierShape::None;
  if (hasDivergentBarrier(kernel)) return BarrierShape::Divergent;
  Loops loops(kernel);
  const bool isPlain =
      loops.areBarriersPlain(barriers) && loops.areAddedBarriersPlain(Divergence(kernel));
  return isPlain ? BarrierShape::Plain : BarrierShape::Tangled;
}

}  // namespace twofold::compiler
