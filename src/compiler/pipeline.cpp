#include "compiler/pipeline.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/analysis/barrier_shape.h"
#include "compiler/analysis/kernel_facts.h"
#include "compiler/analysis/local_writes.h"
#include "compiler/analysis/ptx_facts.h"
#include "compiler/frontend/bitcode/finalise.h"
#include "compiler/frontend/lower_builtins.h"
#include "compiler/frontend/opencl_frontend.h"
#include "compiler/frontend/ptx/desugar.h"
#include "compiler/frontend/ptx/lifter.h"
#include "compiler/injection/inject_faults.h"
#include "compiler/injection/source_lines.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/compare/await.h"
#include "compiler/passes/compare/bound_atomics.h"
#include "compiler/passes/compare/fingerprint.h"
#include "compiler/passes/compare/flag_stray_writes.h"
#include "compiler/passes/compare/log_values.h"
#include "compiler/passes/compare/pair_lanes.h"
#include "compiler/passes/instrument/locate_writer.h"
#include "compiler/passes/instrument/plant_fault.h"
#include "compiler/passes/instrument/trace_lines.h"
#include "compiler/passes/place/avoid_quarantine.h"
#include "compiler/passes/place/bind_parameters.h"
#include "compiler/passes/place/make_repeatable.h"
#include "compiler/passes/place/meet_before_joins.h"
#include "compiler/passes/place/pad_barriers.h"
#include "compiler/passes/place/place_on_grid.h"
#include "compiler/passes/place/place_on_part.h"
#include "compiler/passes/place/self_place.h"
#include "compiler/passes/place/separate_shadow.h"
#include "compiler/passes/place/virtualize_ids.h"
#include "compiler/passes/place/wait_in_one_place.h"
#include "compiler/passes/prepare/adopt_image_writes.h"
#include "compiler/passes/prepare/defer_float_folding.h"
#include "compiler/passes/prepare/define_undefined.h"
#include "compiler/passes/prepare/expand_memory_intrinsics.h"
#include "compiler/passes/prepare/flatten.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "compiler/passes/prepare/narrow_lane_stores.h"
#include "compiler/passes/prepare/simplify.h"
#include "compiler/passes/prepare/sink_products.h"
#include "compiler/passes/prepare/split_odd_accesses.h"
#include "compiler/passes/prepare/translate_addresses.h"
#include "compiler/passes/prepare/zero_private_memory.h"
#include "compiler/passes/tune/hoist_loads.h"
#include "compiler/passes/tune/mark_read_only_loads.h"
#include "compiler/refusal.h"
#include "compiler/targets/opencl/kernel_printer.h"
#include "compiler/targets/ptx/module_printer.h"
#include "ptx/parser.h"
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
  run("hide-float-operands", hideFloatOperands);
  // Lowering needs to see constant dimensions and address spaces.
  run("simplify", simplify);
  run("lower-builtins", lowerOpenClBuiltins);
  run("expand-memory-intrinsics", expandMemoryIntrinsics);
  run("simplify", simplify);
  run("reveal-float-operands", revealFloatOperands);
  // After the last simplify, which can bring back what these remove.
  run("split-odd-accesses", splitOddAccesses);
  run("make-reducible", makeReducible);
  // After simplify, so that only the private memory that remains is zeroed.
  run("define-undefined", defineUndefined);
}

Function& bind(Function& kernel, KernelManifest& manifest, const CompileRequest& request) {
  // First, so that dead code asks for no parameters.
  if (request.source.language == Language::Ptx) {
    foldConstants(kernel);
  } else {
    tidy(kernel);
  }
  Function& bound = bindParameters(kernel, manifest);
  finished("bind-parameters", bound);
  return bound;
}

Function& protectOnLanes(Function& kernel, KernelFacts& facts, const CompileRequest& request) {
  const TargetTraits traits = traitsOf(request.target);
  virtualizeIds(kernel);
  pairLanes(kernel, facts, request.variant, traits);
  finished("pair-lanes", kernel);
  placePairsOnGrid(kernel);
  // The injector does this after its own work.
  if (!traits.lockstep && request.variant.injection == Injection::None) {
    containWaits(kernel, traits);
    makeReducible(kernel);
  }
  finished("place", kernel);
  return bind(kernel, facts.manifest, request);
}

/// PoCL miscompiles some kernels with tangled barriers, and any added code changes which ones.
/// Self-placement tangles them all. The price is that PoCL no longer vectorises such a kernel.
void untangleBarriers(Function& kernel, BarrierShape shape, const CompileRequest& request) {
  const bool isTangled =
      shape != BarrierShape::Plain || request.variant.wrapping == Wrapping::SelfPlaced;
  if (shape == BarrierShape::None || !isTangled) return;
  if (shape == BarrierShape::Divergent) {
    containWaits(kernel, traitsOf(request.target));
  } else {
    waitAtOneBarrier(kernel);
  }
  makeReducible(kernel);
  finished("untangle-barriers", kernel);
}

bool isBrief(const Function& kernel) {
  constexpr unsigned kLongestBrief = 600;
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> backEdges;
  FindFunctionBackedges(kernel, backEdges);
  return backEdges.empty() && kernel.getInstructionCount() <= kLongestBrief;
}

Function& protect(Function& kernel, KernelFacts& facts, const CompileRequest& request) {
  const Variant& variant = request.variant;
  facts.manifest.isBrief = isBrief(kernel);
  adoptImageWrites(facts, variant);
  if (variant.pairsLanes()) return protectOnLanes(kernel, facts, request);
  if (variant.pairing == Pairing::Groups) refuseTrustInLockstep(kernel);
  const TargetTraits traits = traitsOf(request.target);
  // The injector untangles the barriers after its own work.
  const bool untangles = traits.serialLanes && variant.injection == Injection::None;
  const BarrierShape shape = untangles ? barrierShapeOf(kernel) : BarrierShape::None;
  if (variant.wrapping == Wrapping::SelfPlaced || variant.stagger) virtualizeIds(kernel);
  finished("virtualize-ids", kernel);

  // Before the fingerprint: the planted fault stands for a wrong computation.
  if (variant.plantFault) plantFault(facts.writes);
  std::unique_ptr<Fingerprint> fingerprint;
  if (variant.takesFingerprints()) {
    std::vector<BufferWrite> hashed = facts.writes;
    append_range(hashed, accessesAroundLog(facts));
    fingerprint = std::make_unique<Fingerprint>(kernel, hashed, variant);
  } else if (variant.instrument == Instrument::Locate) {
    locateWriter(facts.writes);
  }
  std::unique_ptr<GroupPairing> pairing;
  if (fingerprint && variant.pairing == Pairing::Groups)
    pairing = std::make_unique<GroupPairing>(kernel, facts, *fingerprint, variant);
  if (variant.boundAtomics) boundAtomics(facts);
  if (variant.flagStrays) flagStrayWrites(facts.writes);
  const auto log = variant.logs() ? std::make_unique<ValueLog>(kernel, facts, request) : nullptr;
  finished("instrument-writes", kernel);

  separateShadow(kernel, facts, variant);
  finished("separate-shadow", kernel);

  // After the passes that hold on to values of the body, which it moves into variables.
  if (traits.votingBarrier && variant.injection != Injection::None) {
    if (facts.earlyReturns.beforeBarrier) giveBarriersPriority(kernel);
  } else if (traits.votingBarrier) {
    waitInOnePlace(kernel, facts.earlyReturns);
    finished("wait-in-one-place", kernel);
  } else if (!facts.earlyReturns.warpOperations.empty() ||
             (facts.earlyReturns.beforeBarrier && (variant.wrapping == Wrapping::SelfPlaced ||
                                                   request.source.language == Language::Ptx))) {
    throw Refusal(
        "some work-items of a group may skip a barrier, which self-placement cannot support on "
        "this device or in PTX older than sm_70; let all of them reach every barrier");
  }

  // Last of the rewrites: it resolves the placeholders that the others left.
  if (variant.wrapping == Wrapping::SelfPlaced) {
    selfPlace(kernel, fingerprint.get(), pairing.get(), log.get(), request);
  } else {
    placeOnGrid(kernel, fingerprint.get(), traits, variant);
  }
  finished("place", kernel);
  untangleBarriers(kernel, shape, request);

  return bind(kernel, facts.manifest, request);
}

bool isForOwnKernel(const Variant& variant) {
  return variant.wrapping == Wrapping::SelfPlaced && variant.bare;
}

Function& placeOwnKernel(Function& kernel, KernelManifest& manifest,
                         const CompileRequest& request) {
  defineUndefinedOperands(kernel);
  avoidQuarantine(kernel);
  finished("avoid-quarantine", kernel);
  return bind(kernel, manifest, request);
}

/// For Wrapping::Part. `slice` is only called for a tracer.
Function& runOnPart(Function& kernel, KernelManifest& manifest, const CompileRequest& request,
                    function_ref<AddressSlice()> slice) {
  const Variant& variant = request.variant;
  if (manifest.prints) throw Refusal("it prints, and its lines would come in another order");
  if (any_of(manifest.arguments, [](const ArgumentInfo& each) {
        return each.kind == ArgumentKind::Image && each.written;
      }))
    throw Refusal("it writes to an image; write to a buffer instead");
  // First, because a tracer finds its table by the id that the group really has.
  virtualizeIds(kernel);
  if (variant.instrument == Instrument::Trace) {
    unifyReturns(kernel);
    traceLines(kernel, slice());
    finished("trace-lines", kernel);
  }
  placeOnPart(kernel, variant.instrument);
  if (variant.startsEarly) startEarly(kernel);
  finished("place", kernel);
  Function& bound = bind(kernel, manifest, request);
  for (const auto [argument, info] : zip(bound.args(), manifest.arguments)) {
    if (info.kind == ArgumentKind::Value) info.read = !argument.use_empty();
  }
  return bound;
}

Function& runPtxOnPart(Function& lifted, const ptx::Function& source, KernelManifest& manifest,
                       const CompileRequest& request) {
  defineUndefinedOperands(lifted);
  const AddressOrigins origins(lifted, source);
  const PtxFacts found = analysePtxKernel(lifted, source, origins, Logging::None);
  for (const ArgumentInfo& root : found.manifest.arguments) {
    if (!root.source.symbol.empty())
      throw Refusal(formatted("it uses the variable {} of its module", root.name));
    if (root.kind == ArgumentKind::Image) throw Refusal("it uses a texture or a surface");
  }
  manifest.prints = found.manifest.prints;
  return runOnPart(lifted, manifest, request,
                   [&] { return slicePtxKernel(lifted, origins, found); });
}

Function& inject(Function& kernel, KernelManifest& manifest, const CompileRequest& request) {
  injectFaults(kernel, manifest, request);
  finished("inject-faults", kernel);
  if (request.source.language == Language::OpenCl) makeReducible(kernel);
  Function& bound = bind(kernel, manifest, request);
  // A corrupt address may lead into another buffer.
  for (Argument& argument : bound.args()) {
    argument.removeAttr(Attribute::NoAlias);
    argument.removeAttr(Attribute::ReadOnly);
  }
  return bound;
}

Function& finish(Function& kernel, KernelManifest& manifest, const CompileRequest& request) {
  const bool injects = request.variant.injection != Injection::None;
  Function& last = injects ? inject(kernel, manifest, request) : kernel;
  expandAwaits(last);
  finished("expand-awaits", last);
  if (traitsOf(request.target).serialLanes) {
    // Cutting at barriers leaves values undefined where they are dead, and PoCL trips over those.
    defineUndefinedOperands(last);
    meetBeforeJoins(last);
    finished("meet-before-joins", last);
    padBarriers(last);
    finished("pad-barriers", last);
  }
  return last;
}

/// Sets the kernel's own variant, if it has one. False if it is not asked for.
bool selectKernel(CompileRequest& request, const std::string& name) {
  if (request.ownVariants.empty()) return request.kernel.empty() || name == request.kernel;
  const auto own = request.ownVariants.find(name);
  if (own != request.ownVariants.end()) request.variant = own->second;
  return own != request.ownVariants.end();
}

/// Does for PTX what `normalise` and `analyseKernel` do for OpenCL.
Function& preparePtx(Function& lifted, const ptx::Function& source, KernelFacts& facts,
                     const CompileRequest& request) {
  defineUndefinedOperands(lifted);
  sinkProducts(lifted);
  if (request.variant.pairsLanes()) hoistLoads(lifted);
  // Before the search for early returns, so that paths that end apart count as meeting.
  unifyReturns(lifted);
  const AddressOrigins origins(lifted, source);
  const PtxFacts found = analysePtxKernel(lifted, source, origins, request.variant.logging);
  // Before any pass adds branches that look divergent.
  facts.earlyReturns = findEarlyReturns(lifted);
  if (found.manifest.mayWait && request.target.generation < 7)
    throw Refusal("it may wait for threads of its own warp; compile it for sm_70 or later");
  // Lanes that were together in the primary could be in different rounds of the shadow's loop.
  if (!facts.earlyReturns.warpOperations.empty() &&
      any_of(found.timings, [](Instruction* each) { return ptxOpcodeOf(*each) == "activemask"; }))
    throw Refusal("threads may return early while others work with the set of active lanes");

  // Only then does the runtime promise that inputs and outputs lie apart.
  if (request.variant.wrapping == Wrapping::SelfPlaced && !request.variant.twinInputs)
    markReadOnlyLoads(found);
  Function& kernel = translateAddresses(lifted, origins, found, request.variant.instrument, facts);
  finished("translate-addresses", kernel);
  zeroPrivateMemory(kernel, found.privateAccesses);
  finished("zero-private-memory", kernel);
  makeRepeatable(kernel, request.variant.wrapping);
  finished("make-repeatable", kernel);
  return kernel;
}

CompileResult compilePtx(CompileRequest& request) try {
  ptx::Module program = ptx::parse(request.source.text, request.source.name);
  desugar(program);
  const bool roundTrip = request.variant.wrapping == Wrapping::None;
  // The driver keeps the threads of a warp in lockstep for code that is older than Volta, and such
  // code may rely on it. So it is rewritten with only what the last GPUs before Volta had.
  const bool predatesVolta = program.smVersion < 70;
  if (predatesVolta) request.target.generation = std::min(request.target.generation, 6U);
  PtxPrinter printer(program, request);
  CompileResult result;
  for (const ptx::Function& source : program.functions) {
    if (!source.isKernel || !source.defined) continue;
    if (!selectKernel(request, source.name)) continue;
    LLVMContext context;
    Module module("", context);
    KernelFacts facts{.manifest = describePtxKernel(source)};
    try {
      if (predatesVolta && (request.variant.startsEarly || request.variant.pairsLanes()))
        throw Refusal("its warps would not stay in lockstep; compile it for sm_70 or later");
      Function* kernel = &liftKernel(program, source, {request.source.name, roundTrip}, module);
      promoteVariables(*kernel);
      finished("lift", *kernel);
      if (request.variant.injection != Injection::None && allocatesOnStack(*kernel))
        throw Refusal("it allocates on the stack at run time, where no stray access is caught");
      if (request.variant.wrapping == Wrapping::Part) {
        kernel = &runPtxOnPart(*kernel, source, facts.manifest, request);
      } else if (isForOwnKernel(request.variant)) {
        kernel = &placeOwnKernel(*kernel, facts.manifest, request);
      } else if (!roundTrip) {
        kernel = &protect(preparePtx(*kernel, source, facts, request), facts, request);
      }
      printer.add(finish(*kernel, facts.manifest, request), source, request.variant);
    } catch (const Refusal& refusal) {
      facts.manifest.refusal = refusal.what();
      facts.manifest.location = refusal.location;
      facts.manifest.isUnrepeatable = refusal.isUnrepeatable;
    }
    result.kernels.push_back(facts.manifest);
  }
  result.code = printer.text();
  return result;
} catch (const ptx::SyntaxError& error) {
  return {.error = error.what()};
}

CompileResult compileOpenCl(CompileRequest& request) {
  LLVMContext context;
  const ParsedProgram program = parseOpenCl(request, context);
  if (!program.questions.empty())
    return {.questions = program.questions, .askingSource = program.askingSource};
  CompileResult result{.buildOptions = program.buildOptions,
                       .reproducible = program.otherFiles.empty(),
                       .otherFiles = program.otherFiles};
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
    if (!selectKernel(request, name)) continue;
    const std::unique_ptr<Module> module = CloneModule(*program.module);
    Function* kernel = module->getFunction(name);
    KernelFacts facts{.manifest = {.name = name}};
    try {
      if (!program.refusal.empty()) throw Refusal(program.refusal);
      if (traitsOf(request.target).serialLanes) shareValueParameters(*kernel);
      normalise(*kernel);
      if (request.variant.injection == Injection::Transient) keepSourceLines(*kernel);
      if (isForOwnKernel(request.variant)) {
        kernel = &placeOwnKernel(*kernel, facts.manifest, request);
      } else if (request.variant.wrapping != Wrapping::None) {
        facts = analyseKernel(*kernel, request.variant.logging);
        kernel = request.variant.wrapping == Wrapping::Part
                     ? &runOnPart(*kernel, facts.manifest, request,
                                  [&] { return sliceOpenClKernel(*kernel); })
                     : &protect(*kernel, facts, request);
      }
      printer.add(finish(*kernel, facts.manifest, request));
    } catch (const Refusal& refusal) {
      facts.manifest.refusal = refusal.what();
      facts.manifest.isUnrepeatable = refusal.isUnrepeatable;
    }
    result.kernels.push_back(facts.manifest);
  }
  result.code = printer.text();
  return result;
}

}  // namespace

CompileResult compile(CompileRequest request) {
  if (request.source.language == Language::Bitcode) return finalise(request);
  return request.source.language == Language::Ptx ? compilePtx(request) : compileOpenCl(request);
}

}  // namespace twofold::compiler
