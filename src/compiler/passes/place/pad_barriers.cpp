#include "compiler/passes/place/pad_barriers.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

/// The only ways out of loops with barriers. A group's work-items take them together.
SetVector<Loop::Edge> findExits(Function& kernel) {
  const DominatorTree tree(kernel);
  const LoopInfo loops(tree);
  SetVector<Loop::Edge> exits;
  for (const CallInst* barrier : callsOf(kernel, Primitive::Barrier)) {
    SmallVector<Loop::Edge> edges;
    if (const Loop* loop = loops.getLoopFor(barrier->getParent())) loop->getExitEdges(edges);
    if (edges.size() == 1 && !isa<ReturnInst>(edges[0].second->front())) exits.insert(edges[0]);
  }
  return exits;
}

}  // namespace

void padBarriers(Function& kernel) {
  for (const auto& [inside, outside] : findExits(kernel)) {
    Builder builder(&*SplitEdge(inside, outside)->getFirstInsertionPt());
    emit(builder, Primitive::Barrier, kLocalFence);
  }
  for (CallInst* barrier : callsOf(kernel, Primitive::Barrier))
    barrier->clone()->insertAfter(barrier->getIterator());
}

}  // namespace twofold::compiler
