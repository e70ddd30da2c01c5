// The entry point for clang. It is alone in this file because PassBuilder.h is slow to compile.
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include "offload/plugin/embed_kernels.h"

namespace {

struct EmbedKernels : llvm::PassInfoMixin<EmbedKernels> {
  static llvm::PreservedAnalyses run(llvm::Module& module,
                                     llvm::ModuleAnalysisManager& /*unused*/) {
    return twofold::plugin::embedKernels(module) ? llvm::PreservedAnalyses::none()
                                                 : llvm::PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "twofold-offload", "1", [](llvm::PassBuilder& builder) {
            // Before the host's optimiser fits the code to the CPU.
            builder.registerPipelineStartEPCallback(
                [](llvm::ModulePassManager& passes, llvm::OptimizationLevel /*level*/) {
                  passes.addPass(EmbedKernels());
                });
          }};
}
