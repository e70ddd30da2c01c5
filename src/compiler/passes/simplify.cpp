#include "compiler/passes/simplify.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Scalar/InstSimplifyPass.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Registering by hand spares the build PassBuilder.h, and the program every pass that it names.
template <class... Passes>
void runPasses(Function& kernel, Passes... passes) {
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return AssumptionAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return PostDominatorTreeAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return TargetLibraryAnalysis(); });
  (analyses.invalidate(kernel, passes.run(kernel, analyses)), ...);
}

}  // namespace

void simplify(Function& kernel) {
  const SROAPass promote(SROAOptions::PreserveCFG);
  const SimplifyCFGPass mergeBlocks(
      SimplifyCFGOptions().speculateBlocks(false).bonusInstThreshold(0).setSimplifyCondBranch(
          false));
  runPasses(kernel, promote, InferAddressSpacesPass(kGenericSpace), promote, EarlyCSEPass(),
            mergeBlocks, ADCEPass());
}

void tidy(Function& kernel) {
  runPasses(kernel, SROAPass(SROAOptions::PreserveCFG), InstSimplifyPass(), ADCEPass());
}

}  // namespace twofold::compiler
