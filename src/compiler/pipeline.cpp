#include "compiler/pipeline.h"

#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/analysis/kernel_facts.h"
#include "compiler/frontend/lower_builtins.h"
#include "compiler/frontend/opencl_frontend.h"
#include "compiler/passes/bind_parameters.h"
#include "compiler/passes/define_undefined.h"
#include "compiler/passes/expand_memory_intrinsics.h"
#include "compiler/passes/fingerprint.h"
#include "compiler/passes/flatten.h"
#include "compiler/passes/keep_products_in_sums.h"
#include "compiler/passes/locate_writer.h"
#include "compiler/passes/narrow_lane_stores.h"
#include "compiler/passes/place_on_grid.h"
#include "compiler/passes/plant_fault.h"
#include "compiler/passes/self_place.h"
#include "compiler/passes/separate_shadow.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split_odd_accesses.h"
#include "compiler/passes/virtualize_ids.h"
#include "compiler/refusal.h"
#include "compiler/targets/opencl/kernel_printer.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

void finished(const char* pass, const Function& kernel) {
  if (environmentValue("TWOFOLD_DUMP_IR")) errs() << "; after " << pass << "\n" << kernel;
  std::string problem;
  raw_string_ostream stream(problem);
  if (verifyFunction(kernel, &stream)) {
    throw Refusal(formatted("a bug in Twofold's pass {}: {}", pass, problem));
  }
}

void normalise(Function& kernel) {
  const auto run = [&](const char* name, void (*pass)(Function&)) {
    pass(kernel);
    finished(name, kernel);
  };
  run("flatten", flatten);
  run("number-products-in-sums", numberProductsInSums);
  // Before anything is moved between the load and the store.
  run("narrow-lane-stores", narrowLaneStores);
  // Lowering needs to see constant dimensions and address spaces.
  run("simplify", simplify);
  run("lower-builtins", lowerOpenClBuiltins);
  run("expand-memory-intrinsics", expandMemoryIntrinsics);
  run("simplify", simplify);
  // After the last simplify, which can bring back what these remove.
  run("split-odd-accesses", splitOddAccesses);
  run("make-reducible", makeReducible);
  // After simplify, so that only the private memory that remains is zeroed.
  run("define-undefined", defineUndefined);
}

Function& protect(Function& kernel, KernelFacts& facts, const CompileRequest& request) {
  const Variant& variant = request.variant;
  const TargetTraits traits = traitsOf(request.target);
  if (variant.wrapping == Wrapping::SelfPlaced || variant.stagger) virtualizeIds(kernel);
  finished("virtualize-ids", kernel);

  // Before the fingerprint: the planted fault stands for a wrong computation.
  if (variant.plantFault) plantFault(facts.writes);
  std::unique_ptr<Fingerprint> fingerprint;
  if (variant.instrument == Instrument::Fingerprint) {
    fingerprint = std::make_unique<Fingerprint>(kernel, facts.writes);
  } else if (variant.instrument == Instrument::Locate) {
    locateWriter(facts.writes);
  }
  finished("instrument-writes", kernel);

  separateShadow(kernel, facts, variant);
  finished("separate-shadow", kernel);

  // Last of the rewrites: it resolves the placeholders that the others left.
  if (variant.wrapping == Wrapping::SelfPlaced) {
    selfPlace(kernel, facts, fingerprint.get(), traits, variant.twinInputs);
  } else {
    placeOnGrid(kernel, fingerprint.get(), traits, variant.stagger);
  }
  finished("place", kernel);

  // Before binding, so that dead code asks for no parameters.
  tidy(kernel);
  Function& bound = bindParameters(kernel, facts.manifest);
  finished("bind-parameters", bound);
  return bound;
}

}  // namespace

CompileResult compile(const CompileRequest& request) {
  LLVMContext context;
  const ParsedProgram program = parseOpenCl(request.source, request.target, context);
  CompileResult result{.buildOptions = program.buildOptions,
                       .reproducible = !program.readOtherFiles};
  if (!program.module) {
    result.error = program.diagnostics;
    result.reproducible = false;  // A missing include may appear.
    return result;
  }
  // Before inlining makes a returned product look like part of the caller's expression.
  for (Function& function : *program.module) keepProductsInSums(function);
  OpenClPrinter printer(request.target);
  for (const Function& function : *program.module) {
    if (function.getCallingConv() != CallingConv::SPIR_KERNEL || function.isDeclaration()) continue;
    const std::string name = function.getName().str();
    if (!request.kernel.empty() && name != request.kernel) continue;
    const std::unique_ptr<Module> module = CloneModule(*program.module);
    Function& kernel = *module->getFunction(name);
    KernelFacts facts{.manifest = {.name = name}};
    try {
      normalise(kernel);
      facts = analyseKernel(kernel);
      printer.add(protect(kernel, facts, request));
    } catch (const Refusal& refusal) {
      facts.manifest.refusal = refusal.what();
    }
    result.kernels.push_back(facts.manifest);
  }
  result.code = printer.text();
  return result;
}

}  // namespace twofold::compiler
