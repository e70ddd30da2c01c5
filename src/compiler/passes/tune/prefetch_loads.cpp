#include "compiler/passes/tune/prefetch_loads.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/Dominators.h>

#include "compiler/passes/tune/movable.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// A longer kernel has enough other work to hide its waits.
constexpr unsigned kLongestKernel = 2000;
constexpr size_t kMostPrefetches = 16;
constexpr int64_t kNearBytes = 32;
// A work-item that loads more at once keeps the memory busy by itself, and prefetches only cost.
constexpr uint64_t kMostBytesAtOnce = 12;
constexpr unsigned kWarpLanes = 32;
// With more, the lines of all resident warps overflow the cache before they are used.
constexpr unsigned kLinesOfBatch = 16;
constexpr unsigned kShortestBatch = 4;

struct Prefetch {
  Value* pointer;
  int64_t displacement;
  Value* wanted;
  bool replicasShareIt;
};

class Prefetcher {
 public:
  Prefetcher(Builder& builder, BasicBlock& body, Value* end)
      : builder_(builder),
        body_(&body),
        dominators_(*body.getParent()),
        postDominators_(*body.getParent()),
        loops_(dominators_) {
    Value* lane = builder.CreateTrunc(emit(builder, Primitive::LocalId, 0), builder.getInt32Ty());
    Value* ahead = builder.CreateAnd(lane, kWarpLanes - 1, "ahead");
    item_ = builder.CreateZExt(builder.CreateXor(lane, ahead), builder.getInt64Ty(), "item");
    group_ = builder.CreateAdd(emit(builder, Primitive::OriginalGroupId, 0), ahead, "group");
    dependsOnGroup_.insert(group_);
    reached_[&body] = builder.CreateICmpULT(group_, end, "in_batch");
  }

  // It copies all that it can. What no prefetch needs is removed later.
  std::optional<unsigned> run() {
    for (BasicBlock* block : ReversePostOrderTraversal<BasicBlock*>(body_)) {
      if (block != body_) reached_[block] = emitIsReached(*block);
      for (Instruction& instruction : *block) {
        const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
        if (access && isPlainGlobalLoad(*access)) note(*access);
        if (primitiveOf(instruction) == Primitive::Barrier) emitPrefetches();
        if (Value* copy = emitCopy(instruction)) copies_[&instruction] = copy;
      }
    }
    emitPrefetches();
    if (lines_ == 0) return std::nullopt;
    return std::max(kLinesOfBatch / lines_, kShortestBatch);
  }

 private:
  // Null if it is unknown there.
  Value* copyIn(const BasicBlock& user, Value* value) const {
    const auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction) return value;
    const Loop* loop = loops_.getLoopFor(instruction->getParent());
    return loop && !loop->contains(&user) ? nullptr : copies_.lookup(value);
  }

  Value* emitCopy(Instruction& instruction) {
    const BasicBlock& block = *instruction.getParent();
    if (auto* phi = dyn_cast<PHINode>(&instruction)) {
      const BasicBlock* before =
          loops_.isLoopHeader(&block) ? loops_.getLoopFor(&block)->getLoopPredecessor() : nullptr;
      return before ? copyIn(block, phi->getIncomingValueForBlock(before)) : nullptr;
    }
    const std::optional<Primitive> primitive = primitiveOf(instruction);
    if (primitive == Primitive::LocalId || primitive == Primitive::OriginalGroupId) {
      if (dimensionOf(cast<CallInst>(instruction)) == 0)
        return primitive == Primitive::LocalId ? item_ : group_;
    }
    if (!followsFromOperands(instruction) ||
        !all_of(instruction.operands(), [&](Value* one) { return copyIn(block, one); })) {
      return nullptr;
    }
    Instruction* copy = builder_.Insert(instruction.clone());
    copy->dropPoisonGeneratingAnnotations();
    for (Use& operand : copy->operands()) {
      operand = copyIn(block, operand);
      if (dependsOnGroup_.contains(operand)) dependsOnGroup_.insert(copy);
    }
    return copy;
  }

  // A condition under which the work-item is sure to get there, or null.
  Value* emitIsReached(BasicBlock& block) {
    BasicBlock* dominator = dominators_[&block]->getIDom()->getBlock();
    // In a loop, that might be in a later round.
    if (!loops_.getLoopFor(&block) && postDominators_.dominates(&block, dominator))
      return reached_.lookup(dominator);
    Value* any = nullptr;
    for (BasicBlock* before : predecessors(&block)) {
      const auto* branch = dyn_cast<BranchInst>(before->getTerminator());
      Value* comes = reached_.lookup(before);
      if (!branch || !comes) continue;
      if (branch->isConditional()) {
        Value* condition = copyIn(*before, branch->getCondition());
        if (!condition) continue;
        if (branch->getSuccessor(0) != &block) condition = builder_.CreateNot(condition);
        comes = builder_.CreateAnd(comes, condition);
      }
      any = any ? builder_.CreateOr(any, comes) : comes;
    }
    return any;
  }

  void note(const MemoryAccess& load) {
    const BasicBlock& block = *load.instruction->getParent();
    Value* pointer = copyIn(block, load.pointer());
    Value* reached = reached_.lookup(&block);
    if (!reached || !dependsOnGroup_.contains(pointer)) return;
    const auto isNear = [&](const Prefetch& other) {
      return other.pointer == pointer &&
             std::abs(other.displacement - load.displacement) < kNearBytes;
    };
    if (any_of(waiting_, isNear)) return;
    waiting_.push_back({pointer, load.displacement, reached, isConstantLoad(load)});
    bytesAtOnce_ += load.bytes;
  }

  void emitPrefetches() {
    if (std::exchange(bytesAtOnce_, 0) > kMostBytesAtOnce) waiting_.clear();
    for (const Prefetch& one : ArrayRef(waiting_).take_front(kMostPrefetches - emitted_)) {
      Value* address =
          builder_.CreateAdd(builder_.CreateBitOrPointerCast(one.pointer, builder_.getInt64Ty()),
                             builder_.getInt64(one.displacement));
      emit(builder_, Primitive::Prefetch,
           {address, builder_.CreateZExt(one.wanted, builder_.getInt32Ty())});
      ++emitted_;
      lines_ += one.replicasShareIt ? 1 : 2;
    }
    waiting_.clear();
  }

  Builder& builder_;
  BasicBlock* body_;
  DominatorTree dominators_;
  PostDominatorTree postDominators_;
  LoopInfo loops_;
  Value* item_;
  Value* group_;
  DenseMap<const Value*, Value*> copies_;
  DenseMap<const BasicBlock*, Value*> reached_;
  DenseSet<const Value*> dependsOnGroup_;
  /// Of the loads since the last barrier.
  SmallVector<Prefetch> waiting_;
  uint64_t bytesAtOnce_ = 0;
  size_t emitted_ = 0;
  /// What the warps of both replicas fetch for one group.
  unsigned lines_ = 0;
};

}  // namespace

std::optional<unsigned> prefetchLoads(Builder& builder, BasicBlock& body, Value* end) {
  if (body.getParent()->getInstructionCount() > kLongestKernel) return std::nullopt;
  return Prefetcher(builder, body, end).run();
}

}  // namespace twofold::compiler
