#include "compiler/passes/prepare/simplify.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/CycleAnalysis.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LazyValueInfo.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Scalar/InstSimplifyPass.h>
#include <llvm/Transforms/Scalar/Reg2Mem.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/FixIrreducible.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LowerSwitch.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Registering by hand spares the build PassBuilder.h, and the program every pass that it names.
template <class... Passes>
void runPasses(Function& kernel, Passes... passes) {
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return AssumptionAnalysis(); });
  analyses.registerPass([] { return CycleAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  analyses.registerPass([] { return LazyValueAnalysis(); });
  analyses.registerPass([] { return LoopAnalysis(); });
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return PostDominatorTreeAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return TargetLibraryAnalysis(); });
  (analyses.invalidate(kernel, passes.run(kernel, analyses)), ...);
}

// Inlining leaves such hints, and so does removing an unreachable branch.
void removeAssumptions(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
    if (intrinsic && intrinsic->isAssumeLikeIntrinsic() && intrinsic->use_empty()) {
      instruction.eraseFromParent();
    }
  }
}

}  // namespace

void simplify(Function& kernel) {
  const SROAPass promote(SROAOptions::PreserveCFG);
  const SimplifyCFGPass mergeBlocks(
      SimplifyCFGOptions().speculateBlocks(false).bonusInstThreshold(0).setSimplifyCondBranch(
          false));
  runPasses(kernel, promote, InferAddressSpacesPass(kGenericSpace), promote, EarlyCSEPass(),
            mergeBlocks);
  removeAssumptions(kernel);
  runPasses(kernel, ADCEPass());
}

void makeReducible(Function& kernel) {
  const DominatorTree tree(kernel);
  const LoopInfo loops(tree);
  ReversePostOrderTraversal<const Function*> order(&kernel);
  if (containsIrreducibleCFG<const BasicBlock*>(order, loops)) {
    // Through memory, because FixIrreducible can give phis the wrong values.
    runPasses(kernel, LowerSwitchPass(), RegToMemPass(), FixIrreduciblePass(),
              SROAPass(SROAOptions::PreserveCFG));
  }
}

void promoteVariables(Function& kernel) { runPasses(kernel, PromotePass(), ADCEPass()); }

void foldConstants(Function& kernel) {
  runPasses(kernel, PromotePass());
  // Not InstSimplifyPass: with a dominator tree it takes quadratic time on a long kernel.
  const SimplifyQuery query(kernel.getDataLayout());
  do {
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&kernel)) {
      for (Instruction& instruction : *block) {
        if (instruction.use_empty() || isa<CallInst>(instruction)) continue;
        if (Value* simpler = simplifyInstruction(&instruction, query))
          instruction.replaceAllUsesWith(simpler);
      }
    }
    for (BasicBlock& block : kernel) ConstantFoldTerminator(&block);
  } while (EliminateUnreachableBlocks(kernel));
  runPasses(kernel, ADCEPass());
}

void tidy(Function& kernel) {
  runPasses(kernel, SROAPass(SROAOptions::PreserveCFG), InstSimplifyPass(), ADCEPass());
}

}  // namespace twofold::compiler
