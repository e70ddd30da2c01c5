#include "compiler/injection/inject_faults.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/injection/fault_logic.h"
#include "compiler/injection/make_containable.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/place/wait_in_one_place.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Every cycle passes through one of these.
SetVector<BasicBlock*> loopHeadsOf(Function& kernel) {
  SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> edges;
  FindFunctionBackedges(kernel, edges);
  SetVector<BasicBlock*> heads;
  for (const auto& [from, to] : edges) heads.insert(const_cast<BasicBlock*>(to));
  return heads;
}

class Injector {
 public:
  Injector(Function& kernel, KernelManifest& manifest, const CompileRequest& request)
      : kernel_(&kernel), manifest_(&manifest), request_(&request) {}

  void run() {
    end_ = unifyReturns(*kernel_)->getParent();
    Instruction* toBody = prependBlock(*kernel_);
    const SmallVector<CallInst*> markers = callsOf(*kernel_, Primitive::Strand);
    // Each block's sites then lie in one strand.
    for (CallInst* marker : markers) marker->getParent()->splitBasicBlock(marker->getNextNode());
    const std::vector<AnyAccess> accesses = findAccesses(*kernel_);
    const std::vector<Site> sites = findSites(*kernel_, accesses);
    const SetVector<BasicBlock*> loopHeads = loopHeadsOf(*kernel_);
    SmallVector<Instruction*> outputs;
    for (Instruction& instruction : instructions(*kernel_)) {
      if (isOutput(instruction)) outputs.push_back(&instruction);
    }

    Builder start(toBody);
    begin(start);
    instrument(sites);
    guardAccesses(*kernel_, accesses, *manifest_, *request_,
                  [&](Builder& builder) { noteStop(builder, Stop::WildAddress); });
    for (Instruction* output : outputs) guardOutput(*output);
    for (BasicBlock* head : loopHeads) limitTurns(*head);
    for (CallInst* marker : markers) replaceMarker(*marker);
    finish();
  }

 private:
  void begin(Builder& start) {
    for (auto [variable, name] : {std::pair(&stop_, "stop"), std::pair(&turns_, "turns"),
                                  std::pair(&strand_, "strand"), std::pair(&strands_, "strands")}) {
      *variable = createVariable(*kernel_, start.getInt32Ty(), name);
      start.CreateStore(start.getInt32(0), *variable);
    }
    budget_ = TWOFOLD_BLOCK_VALUE(start, budget);
    logic_ = FaultLogic::create(request_->variant.injection, start);
    Value* group = emitLinear(start, Primitive::GroupId, Primitive::GroupCount, "group");
    Value* odd = start.CreateZExt(emitHasMode(start, kShadowGrid), start.getInt32Ty());
    beginStrand(start, start.CreateOr(start.CreateShl(group, 1), odd));
  }

  void instrument(ArrayRef<Site> sites) {
    for (const Site& site : sites) {
      manifest_->sites.push_back(site.kind);
      manifest_->siteLines.push_back(sourcePlaceOf(*site.instruction).describe());
    }
    for (uint32_t first = 0; first < sites.size();) {
      const BasicBlock* block = sites[first].instruction->getParent();
      const ArrayRef<Site> inBlock = sites.drop_front(first).take_while(
          [&](const Site& site) { return site.instruction->getParent() == block; });
      logic_->instrument(inBlock, first);
      first += static_cast<uint32_t>(inBlock.size());
    }
  }

  void noteStop(Builder& builder, Stop why) {
    builder.CreateStore(builder.getInt32(static_cast<uint32_t>(why)), stop_);
  }

  void leaveIfStopped(Builder& builder, Value* overBudget) {
    Value* stop = load(builder, stop_);
    Value* over = builder.CreateZExt(overBudget, stop->getType());
    static_assert(static_cast<int>(Stop::LoopBudget) == 1);
    stop = builder.CreateSelect(builder.CreateIsNull(stop), over, stop, "stop");
    builder.CreateStore(stop, stop_);
    emitBranchIf(builder, builder.CreateIsNotNull(stop), end_);
  }

  static Value* increment(Builder& builder, AllocaInst* counter) {
    Value* next =
        builder.CreateAdd(load(builder, counter), builder.getInt32(1), counter->getName());
    builder.CreateStore(next, counter);
    return next;
  }

  void beginStrand(Builder& builder, Value* strand) {
    builder.CreateStore(strand, strand_);
    builder.CreateStore(builder.getInt32(0), turns_);
    Value* stoppedElsewhere = builder.CreateIsNotNull(TWOFOLD_BLOCK_VALUE(builder, status.stop));
    Value* tooMany = builder.CreateICmpUGT(increment(builder, strands_),
                                           emitParameter(builder, Parameter::InjectionStrands));
    leaveIfStopped(builder, builder.CreateOr(stoppedElsewhere, tooMany));
    logic_->beginStrand(builder, strand);
  }

  void endStrand(Builder& builder) {
    logic_->endStrand(builder, load(builder, strand_));
    emitIf(builder, emitHasMode(builder, kSurveying), [&] {
      Value* turns = load(builder, turns_);
      emitIf(builder, builder.CreateICmpUGT(turns, TWOFOLD_BLOCK_VALUE(builder, status.mostTurns)),
             [&] {
               emitAtomic(builder, AtomicRMWInst::UMax,
                          TWOFOLD_BLOCK_WORD(builder, status.mostTurns), turns);
             });
    });
  }

  void limitTurns(BasicBlock& head) {
    Builder builder(&head, head.getFirstInsertionPt());
    leaveIfStopped(builder, builder.CreateICmpUGT(increment(builder, turns_), budget_));
    logic_->beginTurn(builder);
  }

  void replaceMarker(CallInst& marker) {
    Builder builder(&marker);
    endStrand(builder);
    beginStrand(builder, builder.CreateOr(builder.CreateShl(marker.getArgOperand(0), 1), 1));
    marker.eraseFromParent();
  }

  // A trap would end the whole context, and a corrupt format could lead anywhere.
  void guardOutput(Instruction& output) {
    Builder builder(&output);
    const StringRef text = ptxTextOf(output);
    if (text == "trap" || text.contains("__assertfail")) {
      noteStop(builder, Stop::WildAddress);
      output.eraseFromParent();
    } else {
      executeOnlyIf(output, builder.CreateNot(logic_->emitTouched(builder)));
    }
  }

  void finish() {
    Builder builder(end_->getTerminator());
    endStrand(builder);
    Value* fired = logic_->emitFired(builder);
    emitIf(builder, builder.CreateIsNotNull(fired), [&] {
      emitAtomic(builder, AtomicRMWInst::UMax, TWOFOLD_BLOCK_WORD(builder, status.fired), fired);
      builder.CreateStore(emit(builder, Primitive::Unit),
                          TWOFOLD_BLOCK_WORD(builder, status.firedUnit));
    });
    Value* stop = load(builder, stop_);
    emitIf(builder, builder.CreateIsNotNull(stop), [&] {
      emitAtomic(builder, AtomicRMWInst::UMax, TWOFOLD_BLOCK_WORD(builder, status.stop), stop);
    });
  }

  Function* kernel_;
  KernelManifest* manifest_;
  const CompileRequest* request_;
  BasicBlock* end_ = nullptr;
  std::unique_ptr<FaultLogic> logic_;
  Value* budget_ = nullptr;
  AllocaInst* stop_ = nullptr;
  AllocaInst* turns_ = nullptr;
  AllocaInst* strand_ = nullptr;
  AllocaInst* strands_ = nullptr;
};

}  // namespace

void injectFaults(Function& kernel, KernelManifest& manifest, const CompileRequest& request) {
  makeContainable(kernel, traitsOf(request.target));
  Injector(kernel, manifest, request).run();
  // Last, so that no fault can hit it.
  containWaits(kernel, traitsOf(request.target));
}

}  // namespace twofold::compiler
