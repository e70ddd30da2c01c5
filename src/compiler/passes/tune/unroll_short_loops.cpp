#include "compiler/passes/tune/unroll_short_loops.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/UnrollLoop.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr uint64_t kLongestBrief = 600;

}  // namespace

void unrollShortLoops(Function& kernel) {
  if (kernel.getInstructionCount() > kLongestBrief || !callsOf(kernel, Primitive::Barrier).empty())
    return;
  DominatorTree dominators(kernel);
  LoopInfo loops(dominators);
  AssumptionCache assumptions(kernel);
  const TargetLibraryInfoImpl library(kernel.getParent()->getTargetTriple());
  TargetLibraryInfo functions(library);
  ScalarEvolution evolution(kernel, functions, assumptions, dominators, loops);
  uint64_t length = 0;
  for (const BasicBlock& block : kernel) {
    uint64_t copies = 1;
    for (const Loop* loop = loops.getLoopFor(&block); loop; loop = loop->getParentLoop()) {
      copies *= evolution.getSmallConstantTripCount(loop);
      if (copies == 0 || copies > kLongestBrief || hasUnrollTransformation(loop) != TM_Unspecified)
        return;
    }
    length += copies * block.size();
  }
  if (length > kLongestBrief) return;
  const TargetTransformInfo target(kernel.getDataLayout());
  for (Loop* loop : reverse(loops.getLoopsInPreorder())) {
    const unsigned rounds = evolution.getSmallConstantTripCount(loop);
    if (rounds == 0) return;
    simplifyLoop(loop, &dominators, &loops, &evolution, &assumptions, nullptr, false);
    formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, &evolution);
    UnrollLoop(loop, {.Count = rounds, .Force = true}, &loops, &evolution, &dominators,
               &assumptions, &target, nullptr, true);
  }
}

bool isBrief(const Function& kernel) {
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> backEdges;
  FindFunctionBackedges(kernel, backEdges);
  return backEdges.empty() && kernel.getInstructionCount() <= kLongestBrief;
}

}  // namespace twofold::compiler
