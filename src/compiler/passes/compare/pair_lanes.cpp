#include "compiler/passes/compare/pair_lanes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Module.h>

#include "compiler/analysis/local_writes.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/words.h"
#include "compiler/passes/instrument/plant_fault.h"
#include "compiler/passes/place/separate_shadow.h"
#include "compiler/passes/place/wait_in_one_place.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Wider values go in several rounds, to spare local memory.
constexpr size_t kMostWordsAtOnce = 3;
constexpr StringLiteral kCommit = "twofold.commit";

// Twins differ in the lowest bit of their first id, and so of their lane.
void halveIds(Function& kernel) {
  for (const Primitive primitive : {Primitive::LocalId, Primitive::LocalSize}) {
    replaceCalls(kernel, primitive, [&](Builder& builder, CallInst& call) {
      Value* physical = emit(builder, primitive, dimensionOf(call));
      return dimensionOf(call) == 0 ? builder.CreateLShr(physical, 1, "half") : physical;
    });
  }
}

// What the source promises of its group size and pointers no longer holds: one lane now reads what
// the other wrote.
void dropPromises(Function& kernel, const KernelManifest& manifest) {
  kernel.setMetadata("reqd_work_group_size", nullptr);
  for (const auto [argument, info] : zip(kernel.args(), manifest.arguments)) {
    if (info.written || info.kind == ArgumentKind::Local) argument.removeAttr(Attribute::NoAlias);
  }
}

struct Check {
  const BufferWrite* write;
  Value* lanes = nullptr;
  SmallVector<Value*> words;
};

SetVector<BasicBlock*> headsOfLoopsAround(Function& kernel, ArrayRef<Check> checks) {
  CycleInfo cycles;
  cycles.compute(kernel);
  SetVector<BasicBlock*> heads;
  for (const Check& check : checks) {
    const Cycle* cycle = cycles.getCycle(check.write->access.instruction->getParent());
    for (; cycle; cycle = cycle->getParentCycle()) heads.insert(cycle->getHeader());
  }
  return heads;
}

class Pairer {
 public:
  Pairer(Function& kernel, const Variant& variant, const TargetTraits& traits)
      : kernel_(&kernel),
        variant_(variant),
        lockstep_(traits.lockstep),
        start_(prependBlock(kernel)),
        count_(createVariable(kernel, word(), "store_count")),
        spoilt_(createVariable(kernel, word(), "spoilt")),
        muted_(createVariable(kernel, word(), "muted")) {}

  void run(const KernelFacts& facts, const std::vector<BufferWrite>& localWrites) {
    std::vector<Check> checks;
    checks.reserve(facts.writes.size() + localWrites.size());
    for (const BufferWrite& write : facts.writes) checks.push_back({&write});
    for (const BufferWrite& write : localWrites) checks.push_back({&write});
    const SetVector<BasicBlock*> loopHeads = headsOfLoopsAround(*kernel_, checks);
    // Before the planted fault, whose branches part the twins.
    for (Check& check : checks) check.lanes = lanesAt(*check.write->access.instruction);
    if (variant_.plantFault) plantFault(facts.writes);
    for (Check& check : checks) check.words = wordsOf(check.write->access);
    // One report at the end spares a branch at each store. But lanes that return early could wait
    // there for others, which wait for them at a barrier.
    reportsAtOnce_ = lockstep_ && facts.earlyReturns.beforeBarrier;
    Instruction* end = reportsAtOnce_ ? nullptr : unifyReturns(*kernel_);
    begin(checks);
    if (end) {
      Builder atEnd(end);
      reportIf(atEnd, load(atEnd, spoilt_));
    }
    // Last first: each splits its block, which costs as much as the code that follows.
    for (const Check& check : reverse(checks)) compareAndCommit(check);
    // A loop may wait for the effect of its own stores.
    for (BasicBlock* head : loopHeads) {
      Builder builder(head, head->getFirstInsertionPt());
      leaveIf(builder, load(builder, spoilt_));
    }
    for (Instruction* output : facts.outputs) {
      if (!output->use_empty())
        output->replaceAllUsesWith(Constant::getNullValue(output->getType()));
      Value* lanes = lanesAt(*output);
      Builder builder(output);
      doOnce(*output, builder.CreateIsNull(emit(builder, Primitive::Replica)), lanes);
    }
  }

 private:
  Type* word() const { return Type::getInt32Ty(kernel_->getContext()); }

  Value* lanesAt(Instruction& place) const {
    Builder builder(&place);
    return lockstep_ ? emit(builder, Primitive::Lanes) : nullptr;
  }

  static void rejoin(Builder& builder, Value* lanes) {
    if (lanes) {
      emit(builder, Primitive::Rejoin, {lanes});
    } else {
      givePriority(*emit(builder, Primitive::Barrier, kLocalAndGlobalFence));
    }
  }

  // With the count, no word that a twin left behind at an earlier store can pass for this one's.
  SmallVector<Value*> wordsOf(const MemoryAccess& write) const {
    constexpr uint32_t kOddStep = 0x9E3779B1;
    constexpr uint32_t kOddFactor = 0x85EBCA6B;
    Builder builder(write.instruction);
    Value* count = builder.CreateAdd(load(builder, count_), builder.getInt32(kOddStep), "count");
    builder.CreateStore(count, count_);
    Value* address = write.pointer();
    if (address->getType()->isPointerTy())
      address = builder.CreatePtrToInt(address, builder.getInt64Ty());
    if (address->getType()->isIntegerTy(64)) address = emitFolded(builder, address);
    address = builder.CreateAdd(builder.CreateMul(address, builder.getInt32(kOddFactor)), count);
    // Sharing a word spares an exchange. A fault in either part alone still always changes it.
    SmallVector<Value*> words = emitWrittenWords(builder, write);
    if (words.empty()) return {address};
    words.front() = builder.CreateAdd(words.front(), address, "addressed");
    return words;
  }

  void begin(ArrayRef<Check> checks) {
    const SmallVector<CallInst*> barriers = callsOf(*kernel_, Primitive::Barrier);
    Builder builder(start_);
    builder.CreateStore(builder.getInt32(0), count_);
    builder.CreateStore(builder.getInt32(0), spoilt_);
    builder.CreateStore(emit(builder, Primitive::Replica), muted_);
    if (checks.empty()) return;
    if (!lockstep_ || variant_.pairing == Pairing::LanesByLocalMemory) {
      size_t words = 0;
      for (const Check& check : checks) words = std::max(words, check.words.size());
      const size_t cells = std::min(words, kMostWordsAtOnce) * variant_.mostLanes;
      exchange_ = createLocalVariable(*kernel_, ArrayType::get(word(), cells), "exchange");
      lane_ = emitLinearLocalId(builder);
      // An earlier group's words could pass for this one's.
      builder.CreateStore(builder.getInt32(0), emitWord(builder, exchange_, lane_));
    }
    if (!barriers.empty()) spreadAtBarriers(builder, barriers);
  }

  // Work-items that read a withheld store agree on a wrong address as readily as on a right one.
  // If they leave instead, the launch can safely be run again.
  void spreadAtBarriers(Builder& start, ArrayRef<CallInst*> barriers) {
    groupSpoilt_ = createLocalWord(*kernel_, "group_spoilt");
    start.CreateStore(start.getInt32(0), groupSpoilt_);
    emit(start, Primitive::Barrier, kLocalFence);
    for (CallInst* barrier : barriers) {
      Builder builder(barrier);
      emitIf(builder, builder.CreateIsNotNull(load(builder, spoilt_)), [&] { warnGroup(builder); });
      barrier->setArgOperand(0, builder.CreateOr(barrier->getArgOperand(0), kLocalFence));
      builder.SetInsertPoint(barrier->getNextNode());
      Value* others = builder.CreateLoad(word(), groupSpoilt_, true, "others");
      leaveIf(builder, builder.CreateOr(load(builder, spoilt_), others, "spoilt"));
    }
  }

  SmallVector<Value*> emitTwinsWords(Builder& builder, const Check& check) const {
    if (!exchange_) {
      return map_to_vector(check.words, [&](Value* own) -> Value* {
        return emit(builder, Primitive::SwapWithNeighbour, {own, check.lanes});
      });
    }
    const auto cell = [&](size_t row, Value* lane) {
      const auto first = static_cast<uint32_t>(row * variant_.mostLanes);
      return emitWord(builder, exchange_, builder.CreateAdd(lane, builder.getInt32(first)));
    };
    SmallVector<Value*> theirs;
    while (theirs.size() < check.words.size()) {
      const auto round =
          ArrayRef(check.words).drop_front(theirs.size()).take_front(kMostWordsAtOnce);
      if (!theirs.empty()) rejoin(builder, check.lanes);
      for (const auto [row, own] : enumerate(round)) builder.CreateStore(own, cell(row, lane_));
      rejoin(builder, check.lanes);
      Value* twin = builder.CreateXor(lane_, 1, "twin");
      for (size_t row = 0; row < round.size(); ++row)
        theirs.push_back(builder.CreateLoad(word(), cell(row, twin), "theirs"));
    }
    return theirs;
  }

  void compareAndCommit(const Check& check) const {
    Builder builder(check.write->access.instruction);
    Value* difference = builder.getInt32(0);
    for (const auto [own, theirs] : zip(check.words, emitTwinsWords(builder, check)))
      difference = builder.CreateOr(builder.CreateXor(own, theirs), difference, "difference");
    Value* spoilt = builder.CreateOr(load(builder, spoilt_), difference, "spoilt");
    builder.CreateStore(spoilt, spoilt_);
    if (reportsAtOnce_) reportIf(builder, spoilt);
    Value* muted = builder.CreateOr(load(builder, muted_), difference, "muted");
    builder.CreateStore(muted, muted_);
    doOnce(*check.write->access.instruction, builder.CreateIsNull(muted, "commit"), check.lanes);
  }

  void warnGroup(Builder& builder) const {
    if (groupSpoilt_) builder.CreateStore(builder.getInt32(1), groupSpoilt_, true);
  }

  void report(Builder& builder) const {
    emitDispute(builder);
    warnGroup(builder);
  }

  void reportIf(Builder& builder, Value* spoilt) const {
    emitIf(builder, builder.CreateIsNotNull(spoilt), [&] { report(builder); });
  }

  void leaveIf(Builder& builder, Value* spoilt) const {
    Builder leaving(ReturnInst::Create(
        builder.getContext(),
        BasicBlock::Create(builder.getContext(), "leave", builder.GetInsertBlock()->getParent())));
    report(leaving);
    emitBranchIf(builder, builder.CreateIsNotNull(spoilt), leaving.GetInsertBlock());
  }

  static void doOnce(Instruction& effect, Value* condition, Value* lanes) {
    Builder builder(effect.getNextNode());
    rejoin(builder, lanes);
    executeOnlyIf(effect, condition);
    effect.setMetadata(kCommit, MDNode::get(effect.getContext(), {}));
  }

  Function* kernel_;
  Variant variant_;
  bool lockstep_;
  bool reportsAtOnce_ = false;
  Instruction* start_;
  AllocaInst* count_;
  /// Not 0 once the work-item may have met the effect of a withheld store.
  AllocaInst* spoilt_;
  /// The same, but never 0 in the twin that does not commit.
  AllocaInst* muted_;
  GlobalVariable* groupSpoilt_ = nullptr;
  GlobalVariable* exchange_ = nullptr;
  Value* lane_ = nullptr;
};

}  // namespace

bool isCommit(const Instruction& write) { return write.hasMetadata(kCommit); }

void pairLanes(Function& kernel, const KernelFacts& facts, const Variant& variant,
               const TargetTraits& traits) {
  const std::vector<BufferWrite> localWrites = findLocalWritesForPairing(kernel);
  // Both twins use the primary's addresses.
  replaceCalls(kernel, Primitive::Replica,
               [](Builder& builder, CallInst&) { return builder.getInt32(0); });
  resolveOriginalAddresses(kernel);
  halveIds(kernel);
  dropPromises(kernel, facts.manifest);
  Pairer(kernel, variant, traits).run(facts, localWrites);
}

}  // namespace twofold::compiler
