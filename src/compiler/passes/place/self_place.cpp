#include "compiler/passes/place/self_place.h"

#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/ir/builder.h"
#include "compiler/passes/compare/probe_stores.h"
#include "compiler/passes/compare/watch_records.h"
#include "compiler/passes/prepare/define_undefined.h"
#include "compiler/passes/tune/keep_common_loads.h"
#include "compiler/passes/tune/prefetch_loads.h"
#include "manifest/control_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// The code that this builds:
//
//   leader: side = table[unit]
//           probe the stores, for the first chunk's fingerprint
//   loop:   leader: chunk = next ticket of that side
//           barrier
//           leader: close the previous record, open this one
//           if (no chunk) { the last group watches the records; return }
//           zero local memory; barrier
//           for (batch in chunk) {
//             prefetch; for (group in batch) { body; barrier, if the body shares memory }
//           }
//           publish the fingerprint
class SelfPlacer {
 public:
  SelfPlacer(Function& kernel, const Fingerprint* fingerprint, const GroupPairing* pairing,
             const ValueLog* log, const TargetTraits& traits, const Variant& variant)
      : kernel_(&kernel),
        variant_(variant),
        fingerprint_(fingerprint),
        pairing_(pairing),
        log_(log),
        traits_(traits),
        builder_(kernel.getContext()) {}

  void run(bool copyForShadow, Language language) {
    localMemory_ = localMemoryOf(*kernel_);
    Instruction* bodyEnd = unifyReturns(*kernel_);
    Instruction* toBody = prependBlock(*kernel_);
    BasicBlock* body = toBody->getSuccessor(0);
    declareVariables();
    // OpenCL C cannot limit the registers that these take, and gains nothing by them.
    const bool tunesLoads = language == Language::Ptx;
    if (tunesLoads) keepCommonLoads(*kernel_);
    BasicBlock* batch = prependBatch(*toBody, tunesLoads);

    builder_.SetInsertPoint(toBody);
    chooseSide();
    if (fingerprint_) {
      // A quarantined unit's stores could go anywhere.
      Value* works = builder_.CreateICmpULE(load(builder_, side_), number(1));
      fingerprint_->emitResetAfterProbe(builder_, emitStoreProbe(builder_, works));
    }
    BasicBlock* beforeLoop = toBody->getParent();
    BasicBlock* nextChunk = beforeLoop->splitBasicBlock(toBody, "next_chunk");
    builder_.SetInsertPoint(toBody);
    drawChunk();
    beginChunk();

    builder_.SetInsertPoint(bodyEnd);
    if (!localMemory_.empty()) barrier();
    advanceGroup(body, batch);
    if (fingerprint_) {
      fingerprint_->emitPublish(builder_, record(load(builder_, chunk_)), traits_);
      fingerprint_->emitReset(builder_);
    }
    builder_.CreateBr(nextChunk);
    bodyEnd->eraseFromParent();
    if (copyForShadow) giveShadowItsOwnLoop(nextChunk, beforeLoop);
    resolvePlaceholders();
  }

 private:
  static constexpr uint32_t kNoChunk = ~uint32_t{0};
  static constexpr uint32_t kHalted = ~uint32_t{0};  // In place of a side.

  void declareVariables() {
    Type* word = builder_.getInt32Ty();
    side_ = createVariable(*kernel_, word, "side");
    chunk_ = createVariable(*kernel_, word, "chunk");
    groupsLeft_ = createVariable(*kernel_, word, "groups_left");
    endOfBatch_ = createVariable(*kernel_, word, "end_of_batch");
    for (const auto [variable, name] : zip(groupId_, std::array{"group_x", "group_y", "group_z"})) {
      variable = createVariable(*kernel_, word, name);
    }
    sharedSide_ = createLocalWord(*kernel_, "shared_side");
    sharedLast_ = createLocalWord(*kernel_, "shared_last");
    sharedChunk_ = createLocalWord(*kernel_, "shared_chunk");
  }

  Value* number(uint32_t value) { return builder_.getInt32(value); }
  Value* parameter(Parameter kind, unsigned index = 0) {
    return emitParameter(builder_, kind, index);
  }
  Value* smaller(Value* one, Value* other) {
    return builder_.CreateSelect(builder_.CreateICmpULT(one, other), one, other, "smaller");
  }
  Value* loadWord(Value* pointer, const Twine& name) {
    return builder_.CreateLoad(builder_.getInt32Ty(), pointer, name);
  }
  Value* record(Value* chunk) { return emitChunkRecord(builder_, load(builder_, side_), chunk); }
  // A dispute between paired groups need not show in the records' sums, nor need a full log.
  bool watches() const { return traits_.deviceFence && !pairing_ && !log_; }
  void barrier() { emit(builder_, Primitive::Barrier, log_ ? kLocalAndGlobalFence : kLocalFence); }

  // PoCL miscompiles a loop whose leader blocks are not fenced by barriers on both sides.
  void inLeader(function_ref<void()> body) {
    if (traits_.serialLanes) barrier();
    emitIf(builder_, builder_.CreateIsNull(emitLinearLocalId(builder_), "leader"), body);
    barrier();
  }

  Value* sideOfUnit() {
    Value* table = emitWord(builder_, parameter(Parameter::Control), layout::kSideTable);
    Value* unit = builder_.CreateAnd(emit(builder_, Primitive::Unit), layout::kMaxUnits - 1);
    Value* side = loadWord(emitWord(builder_, table, unit), "side");
    Value* parity = builder_.CreateAnd(
        builder_.CreateTrunc(emit(builder_, Primitive::GroupId, 0), builder_.getInt32Ty()), 1);
    return builder_.CreateSelect(builder_.CreateICmpEQ(side, number(layout::kSideByGroup)), parity,
                                 side, "side");
  }

  void chooseSide() {
    inLeader([&] {
      Value* side = pairing_ ? pairing_->emitArrival(builder_) : sideOfUnit();
      Value* halted = emitHalted(builder_);
      if (log_)
        side = log_->emitAwaitLead(builder_, builder_.CreateSelect(halted, number(0), side));
      emitIf(builder_, builder_.CreateICmpUGT(side, number(1)),
             [&] { builder_.CreateStore(number(1), emitSlotWord(builder_, layout::kStrays)); });
      builder_.CreateStore(builder_.CreateSelect(halted, number(kHalted), side), sharedSide_);
    });
    builder_.CreateStore(loadWord(sharedSide_, "side"), side_);
    builder_.CreateStore(number(kNoChunk), chunk_);
  }

  // Under Variant::sameUnit the sides take turns, beginning with the primary.
  Value* nextSide() {
    Value* side = load(builder_, side_);
    if (!variant_.sameUnit) return side;
    Value* repeats =
        builder_.CreateAnd(builder_.CreateIsNull(side),
                           builder_.CreateICmpNE(load(builder_, chunk_), number(kNoChunk)));
    return builder_.CreateSelect(builder_.CreateICmpULE(side, number(1)),
                                 builder_.CreateZExt(repeats, side->getType()), side, "side");
  }

  void drawChunk() {
    inLeader([&] {
      builder_.CreateStore(number(kNoChunk), sharedChunk_);
      Value* side = nextSide();
      emitIf(builder_, builder_.CreateICmpULE(side, number(1)), [&] {
        Value* counter = emitWord(builder_, emitSlotWord(builder_, layout::kTickets), side);
        Value* ticket = emitAtomic(builder_, AtomicRMWInst::Add, counter, number(1));
        ticket->setName("ticket");
        if (variant_.sameUnit) {
          ticket =
              builder_.CreateSelect(builder_.CreateIsNull(side), ticket, load(builder_, chunk_));
        }
        Value* count = parameter(Parameter::ChunkCount);
        emitIf(builder_, builder_.CreateICmpULT(ticket, count), [&] {
          Value* start = builder_.CreateMul(side, parameter(Parameter::ChunkStagger));
          builder_.CreateStore(emitWrapped(builder_, ticket, start, count), sharedChunk_);
          if (log_) followLog(side, ticket);
        });
      });
    });
  }

  // A shadow without a whole log leaves its chunk undone, which halts the launches behind.
  void followLog(Value* side, Value* chunk) {
    emitIf(builder_, builder_.CreateIsNotNull(side), [&] {
      emitIf(builder_, builder_.CreateNot(ValueLog::emitAwaitChunk(builder_, chunk)),
             [&] { builder_.CreateStore(number(kNoChunk), sharedChunk_); });
    });
  }

  // The barrier before this also tells the leader that the previous chunk is complete. The one
  // after it keeps the next ticket from overwriting this one before all have read it.
  void beginChunk() {
    Value* previous = load(builder_, chunk_);
    Value* previousSide = load(builder_, side_);
    builder_.CreateStore(nextSide(), side_);
    Value* chunk = loadWord(sharedChunk_, "chunk");
    builder_.CreateStore(chunk, chunk_);
    emitZeroLocalMemory(builder_, localMemory_, traits_);
    inLeader([&] {
      Value* unit = emit(builder_, Primitive::Unit);
      emitIf(builder_, builder_.CreateICmpNE(previous, number(kNoChunk)), [&] {
        if (log_) emitDeviceFence(builder_);
        emitCloseRecord(builder_, emitChunkRecord(builder_, previousSide, previous), unit);
      });
      emitIf(builder_, builder_.CreateICmpNE(chunk, number(kNoChunk)), [&] {
        emitOpenRecord(builder_, record(chunk), chunk, unit);
        if (pairing_) pairing_->emitMeeting(builder_, chunk);
      });
      if (watches()) noteWhetherLast(chunk);
    });
    Value* ended = builder_.CreateICmpEQ(chunk, number(kNoChunk), "ended");
    BasicBlock* exit = BasicBlock::Create(builder_.getContext(), "exit", kernel_);
    Builder atExit(ReturnInst::Create(builder_.getContext(), exit));
    if (watches()) {
      Value* last = atExit.CreateLoad(atExit.getInt32Ty(), sharedLast_, "last");
      emitIf(atExit, atExit.CreateIsNotNull(last), [&] { emitWatchRecords(atExit); });
    }
    emitBranchIf(builder_, ended, exit);
    // After the leader's own work, so that the lanes of a warp count the body's sites alike.
    if (variant_.injection != Injection::None) {
      Value* first = builder_.CreateMul(load(builder_, side_), parameter(Parameter::ChunkCount));
      emit(builder_, Primitive::Strand, {builder_.CreateAdd(first, chunk)});
    }

    Value* size = parameter(Parameter::ChunkSize);
    Value* first = builder_.CreateMul(chunk, size, "first_group");
    Value* rest = builder_.CreateSub(parameter(Parameter::GroupTotal), first, "rest");
    builder_.CreateStore(smaller(rest, size), groupsLeft_);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* count = parameter(Parameter::GroupCount, dimension);
      builder_.CreateStore(dimension < 2 ? builder_.CreateURem(first, count, "group") : first,
                           groupId_.at(dimension));
      first = builder_.CreateUDiv(first, count, "row");
    }
    if (pairing_) pairing_->emitBeginChunk(builder_, chunk);
    if (log_) log_->emitBeginChunk(builder_, chunk);
  }

  void noteWhetherLast(Value* chunk) {
    emitIf(builder_, builder_.CreateICmpEQ(chunk, number(kNoChunk)), [&] {
      builder_.CreateStore(number(0), sharedLast_);
      emitIf(builder_, builder_.CreateICmpNE(load(builder_, side_), number(kHalted)), [&] {
        Value* last = emitLeaveAsLast(builder_);
        builder_.CreateStore(builder_.CreateZExt(last, builder_.getInt32Ty()), sharedLast_);
      });
    });
  }

  // Returns its first block. A batch stays in one row of the grid, so whatever the body derives
  // from the row can be moved out of its loop.
  BasicBlock* prependBatch(Instruction& toBody, bool prefetches) {
    BasicBlock* body = toBody.getSuccessor(0);
    BasicBlock* prefetch = BasicBlock::Create(builder_.getContext(), "prefetch", kernel_, body);
    toBody.setSuccessor(0, prefetch);
    builder_.SetInsertPoint(BranchInst::Create(body, prefetch));
    // A fault in a prefetch changes nothing, and a shadow that follows a log may load nothing.
    std::optional<unsigned> prefetched;
    if (prefetches && !log_ && variant_.injection == Injection::None)
      prefetched = prefetchLoads(builder_, *body, load(builder_, endOfBatch_));
    BasicBlock* batch = BasicBlock::Create(builder_.getContext(), "batch", kernel_, prefetch);
    toBody.setSuccessor(0, batch);
    builder_.SetInsertPoint(BranchInst::Create(prefetch, batch));
    Value* first = load(builder_, groupId_[0]);
    Value* left = load(builder_, groupsLeft_);
    Value* size = smaller(left, builder_.CreateSub(parameter(Parameter::GroupCount, 0), first));
    if (prefetched) size = smaller(size, number(*prefetched));
    builder_.CreateStore(builder_.CreateAdd(first, size, "end_of_batch"), endOfBatch_);
    builder_.CreateStore(builder_.CreateSub(left, size, "groups_left"), groupsLeft_);
    if (prefetched) emitBranchIf(builder_, builder_.CreateICmpEQ(size, number(1)), body);
    return batch;
  }

  // Falls through after the chunk's last group.
  void advanceGroup(BasicBlock* body, BasicBlock* batch) {
    Value* next = builder_.CreateAdd(load(builder_, groupId_[0]), number(1), "next");
    builder_.CreateStore(next, groupId_[0]);
    emitBranchIf(builder_, builder_.CreateICmpULT(next, load(builder_, endOfBatch_)), body);
    Value* carry = number(0);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      next = builder_.CreateAdd(load(builder_, groupId_.at(dimension)), carry, "next");
      Value* wraps =
          builder_.CreateICmpUGE(next, parameter(Parameter::GroupCount, dimension), "wraps");
      builder_.CreateStore(builder_.CreateSelect(wraps, number(0), next, "next"),
                           groupId_.at(dimension));
      carry = builder_.CreateZExt(wraps, builder_.getInt32Ty());
    }
    emitBranchIf(builder_, builder_.CreateIsNotNull(load(builder_, groupsLeft_)), batch);
  }

  // Pointers chosen at run time take registers, which can cost a loop of loads half its speed. A
  // unit runs only one of the copies, so its instruction cache is no fuller.
  void giveShadowItsOwnLoop(BasicBlock* loop, BasicBlock* beforeLoop) {
    const SmallVector<BasicBlock*> blocks(depth_first(loop));
    ValueToValueMapTy copyOf;
    SmallVector<BasicBlock*> copies;
    for (BasicBlock* block : blocks) {
      copyOf[block] = copies.emplace_back(CloneBasicBlock(block, copyOf, ".shadow", kernel_));
    }
    remapInstructionsInBlocks(copies, copyOf);
    const SmallPtrSet<BasicBlock*, 16> inShadow(from_range, copies);
    replaceCalls(*kernel_, Primitive::Replica, [&](Builder& builder, CallInst& call) {
      return builder.getInt32(inShadow.contains(call.getParent()) ? 1 : 0);
    });
    builder_.SetInsertPoint(beforeLoop->getTerminator());
    emitBranchIf(builder_, builder_.CreateICmpEQ(load(builder_, side_), number(1)), copies.front());
  }

  void resolvePlaceholders() {
    replaceCalls(*kernel_, Primitive::Replica,
                 [&](Builder& builder, CallInst&) { return load(builder, side_); });
    replaceCalls(*kernel_, Primitive::OriginalGroupId, [&](Builder& builder, CallInst& call) {
      return load(builder, groupId_.at(dimensionOf(call)));
    });
    replaceCalls(*kernel_, Primitive::OriginalGroupCount, [](Builder& builder, CallInst& call) {
      return emitParameter(builder, Parameter::GroupCount, dimensionOf(call));
    });
  }

  Function* kernel_;
  Variant variant_;
  const Fingerprint* fingerprint_;
  const GroupPairing* pairing_;
  const ValueLog* log_;
  TargetTraits traits_;
  Builder builder_;
  SmallVector<Value*> localMemory_;
  AllocaInst* side_ = nullptr;
  AllocaInst* chunk_ = nullptr;
  AllocaInst* groupsLeft_ = nullptr;
  AllocaInst* endOfBatch_ = nullptr;
  std::array<AllocaInst*, 3> groupId_{};
  GlobalVariable* sharedSide_ = nullptr;
  GlobalVariable* sharedLast_ = nullptr;
  GlobalVariable* sharedChunk_ = nullptr;
};

}  // namespace

void selfPlace(Function& kernel, const Fingerprint* fingerprint, const GroupPairing* pairing,
               const ValueLog* log, const CompileRequest& request) {
  constexpr unsigned kLargestCopied = 2000;
  const Variant& variant = request.variant;
  const TargetTraits traits = traitsOf(request.target);
  const bool choosesPointers = variant.twinInputs || request.source.language == Language::Ptx;
  const bool copyForShadow = choosesPointers && !traits.serialLanes && !variant.sameUnit &&
                             kernel.getInstructionCount() <= kLargestCopied;
  SelfPlacer(kernel, fingerprint, pairing, log, traits, variant)
      .run(copyForShadow, request.source.language);
}

}  // namespace twofold::compiler
