#include "compiler/passes/place/wait_in_one_place.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/prepare/carry_values.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Pieces are numbered from here: first the kernel's start, then what follows each wait.
constexpr uint32_t kNothing = 0;
constexpr uint32_t kStart = 1;

constexpr StringLiteral kPriority = "twofold-priority";

Value* emitBallot(Builder& builder, Value* vote) {
  return emitPtx(builder, "vote.sync.ballot.b32 #0, $0, -1", builder.getInt32Ty(), vote);
}

Value* emitLanesWithSame(Builder& builder, Value* value) {
  return emitPtx(builder, "match.any.sync.b32 #0, $0, -1", builder.getInt32Ty(), value);
}

/// The lane that a shuffle reads, as the PTX manual defines it.
Value* emitSourceLane(Builder& builder, const CallInst& shuffle) {
  Value* lane = emitPtx(builder, "mov.u32 #0, %laneid", builder.getInt32Ty(), {}, PtxEffect::None);
  Value* operand = builder.CreateAnd(shuffle.getArgOperand(shuffle.arg_size() - 3), 31);
  Value* control = shuffle.getArgOperand(shuffle.arg_size() - 2);
  Value* segment = builder.CreateAnd(builder.CreateLShr(control, 8), 31);
  Value* within = builder.CreateXor(segment, 31);
  Value* first = builder.CreateAnd(lane, segment);
  Value* bound = builder.CreateOr(first, builder.CreateAnd(control, within));
  if (hasPtxModifier(shuffle, "up")) {
    Value* source = builder.CreateSub(lane, operand);
    return builder.CreateSelect(builder.CreateICmpSGE(source, bound), source, lane);
  }
  Value* source = builder.CreateOr(first, builder.CreateAnd(operand, within));
  if (hasPtxModifier(shuffle, "down")) source = builder.CreateAdd(lane, operand);
  if (hasPtxModifier(shuffle, "bfly")) source = builder.CreateXor(lane, operand);
  return builder.CreateSelect(builder.CreateICmpSLE(source, bound), source, lane);
}

void zeroIfSourceIsAbsent(CallInst& shuffle, Value* present) {
  SmallVector<Instruction*, 1> results{&shuffle};
  if (shuffle.getType()->isStructTy()) {
    results.clear();
    for (User* user : shuffle.users()) {
      if (cast<ExtractValueInst>(user)->getIndices()[0] == 0)
        results.push_back(cast<Instruction>(user));
    }
  }
  for (Instruction* result : results) {
    Builder builder(result->getNextNode());
    Value* bit =
        builder.CreateAnd(builder.CreateLShr(present, emitSourceLane(builder, shuffle)), 1);
    Value* defined = builder.CreateSelect(builder.CreateIsNotNull(bit), result,
                                          Constant::getNullValue(result->getType()));
    result->replaceUsesWithIf(defined, [&](const Use& use) { return use.getUser() != defined; });
  }
}

/// How a group learns whether any of its work-items has more to do.
enum class Vote : uint8_t { InBarrier, InLocalMemory, NotNeeded };

class Rewriter {
 public:
  Rewriter(Function& kernel, Vote vote, bool distrusts)
      : kernel_(&kernel),
        vote_(vote),
        distrusts_(distrusts),
        end_(unifyReturns(kernel)),
        start_(prependBlock(kernel)),
        next_(createVariable(kernel, word(), "next_piece")),
        due_(createVariable(kernel, word(), "due_piece")),
        wanted_(createVariable(kernel, word(), "wanted_lanes")),
        present_(createVariable(kernel, word(), "present_lanes")) {}

  void run(const EarlyReturns& returns) {
    cutAtWarpOperations(returns.warpOperations);
    if (returns.beforeBarrier) {
      for (CallInst* barrier : callsOf(*kernel_, Primitive::Barrier)) {
        cut(*barrier, number(0));
        if (barrier->hasFnAttr(kPriority)) piecesWithPriority_.push_back(kStart + cuts_.size());
        barrier->eraseFromParent();
      }
    }
    carryValues(*kernel_, cuts_, *end_);

    BasicBlock* meeting = newBlock("meeting");
    std::vector<BasicBlock*> pieces{meeting, start_->getSuccessor(0)};
    for (BranchInst* branch : cuts_) {
      pieces.push_back(branch->getSuccessor(0));
      branch->setSuccessor(0, meeting);
    }
    Builder builder(end_);
    builder.CreateStore(number(kNothing), next_);
    builder.CreateStore(number(0), wanted_);
    builder.CreateBr(meeting);
    end_->eraseFromParent();

    BasicBlock* round = newBlock("round");
    builder.SetInsertPoint(start_);
    for (AllocaInst* variable : {next_, wanted_, present_})
      builder.CreateStore(number(0), variable);
    builder.CreateStore(number(kStart), due_);
    start_->setSuccessor(0, round);
    builder.SetInsertPoint(round);
    Value* due = load(builder, due_);
    builder.CreateBr(dispatch(due, pieces, 0));
    meet(meeting, round, returns);
  }

 private:
  Type* word() const { return Type::getInt32Ty(kernel_->getContext()); }
  Constant* number(uint64_t value) const { return ConstantInt::get(word(), value); }
  BasicBlock* newBlock(const char* name) const {
    return BasicBlock::Create(kernel_->getContext(), name, kernel_);
  }

  void cut(Instruction& wait, Value* lanes) {
    BasicBlock* before = wait.getParent();
    before->splitBasicBlock(&wait, "resume");
    auto* branch = cast<BranchInst>(before->getTerminator());
    cuts_.push_back(branch);
    Builder builder(branch);
    builder.CreateStore(number(kStart + cuts_.size()), next_);
    if (distrusts_ && isWarpOperation(wait)) {
      lanes = builder.CreateOr(
          lanes, emitPtx(builder, "mov.u32 #0, %lanemask_eq", word(), {}, PtxEffect::None));
    }
    builder.CreateStore(lanes, wanted_);
  }

  void cutAtWarpOperations(ArrayRef<CallInst*> operations) {
    Value* lastMask = nullptr;
    LoadInst* present = nullptr;
    for (CallInst* operation : operations) {
      Use& mask = operation->getArgOperandUse(operation->arg_size() - 1);
      // No lane can return between two operations of one block, so they share a meeting.
      if (mask != lastMask || present->getParent() != operation->getParent()) {
        lastMask = mask;
        cut(*operation, mask);
        present = Builder(operation).CreateLoad(word(), present_, "present_lanes");
      }
      mask = present;
      if (ptxOpcodeOf(*operation) == "shfl") zeroIfSourceIsAbsent(*operation, present);
    }
  }

  BasicBlock* dispatch(Value* due, ArrayRef<BasicBlock*> pieces, size_t first) {
    if (pieces.size() == 1) return pieces.front();
    const size_t half = pieces.size() / 2;
    BasicBlock* test = newBlock("dispatch");
    BasicBlock* lower = dispatch(due, pieces.take_front(half), first);
    BasicBlock* upper = dispatch(due, pieces.drop_front(half), first + half);
    Builder builder(test);
    builder.CreateCondBr(builder.CreateICmpULT(due, number(first + half)), lower, upper);
    return test;
  }

  // Says whether any lane of the warp wants a warp operation. If so, only those can be due.
  Value* emitRollCall(Builder& builder) const {
    Value* wanted = load(builder, wanted_);
    Value* wants = builder.CreateIsNotNull(wanted);
    Value* wanting = emitBallot(builder, wants);
    Value* needed = builder.CreateAnd(wanted, wanting);
    Value* alike = emitLanesWithSame(builder, needed);
    if (distrusts_)
      alike = builder.CreateAnd(alike, emitLanesWithSame(builder, load(builder, next_)));
    Value* ready =
        builder.CreateAnd(wants, builder.CreateICmpEQ(builder.CreateAnd(needed, alike), needed));
    if (distrusts_) {
      Value* deadlocked = builder.CreateIsNull(emitBallot(builder, ready));
      ready = builder.CreateOr(ready, builder.CreateAnd(wants, deadlocked));
    }
    builder.CreateStore(builder.CreateSelect(ready, load(builder, next_), number(kNothing)), due_);
    builder.CreateStore(distrusts_ ? alike : needed, present_);
    return builder.CreateIsNotNull(wanting);
  }

  Value* emitAnyInGroup(Builder& builder, Value* vote) const {
    if (vote_ == Vote::InBarrier)
      return builder.CreateIsNotNull(emit(builder, Primitive::VotingBarrier, {vote}));
    const auto barrier = [&] { emit(builder, Primitive::Barrier, kLocalAndGlobalFence); };
    barrier();
    GlobalVariable* any = createLocalWord(*kernel_, "any");
    emitIf(builder, builder.CreateIsNull(emitLinearLocalId(builder)),
           [&] { builder.CreateStore(number(0), any); });
    barrier();
    emitIf(builder, builder.CreateIsNotNull(vote), [&] { builder.CreateStore(number(1), any); });
    barrier();
    Value* result = builder.CreateLoad(word(), any, "any");
    barrier();
    return builder.CreateIsNotNull(result);
  }

  Value* emitDueAfterBarrier(Builder& builder, Value* next) const {
    if (piecesWithPriority_.empty()) return next;
    Value* first = builder.getFalse();
    for (const size_t piece : piecesWithPriority_)
      first = builder.CreateOr(builder.CreateICmpEQ(next, number(piece)), first);
    Value* others = emitAnyInGroup(builder, builder.CreateZExt(first, word()));
    return builder.CreateSelect(builder.CreateOr(first, builder.CreateNot(others)), next,
                                number(kNothing));
  }

  // Each branch here is the same for all lanes of a warp.
  void meet(BasicBlock* meeting, BasicBlock* round, const EarlyReturns& returns) {
    Builder builder(ReturnInst::Create(kernel_->getContext(), meeting));
    if (!returns.warpOperations.empty()) emitBranchIf(builder, emitRollCall(builder), round);
    if (!returns.beforeBarrier) return;
    Value* next = load(builder, next_);
    builder.CreateStore(emitDueAfterBarrier(builder, next), due_);
    if (vote_ == Vote::NotNeeded) return leaveOrWait(builder, next, round);
    emitBranchIf(builder, emitAnyInGroup(builder, next), round);
  }

  // PoCL walks back from a barrier to the first branch that may lead past it, and adds a barrier
  // there. A dead endless loop that its optimiser has left in a piece counts as such a branch. So
  // the way out comes right before the barrier, and is volatile so that it stays there.
  void leaveOrWait(Builder& builder, Value* next, BasicBlock* round) const {
    BasicBlock* waiting = newBlock("waiting");
    AllocaInst* opaque = createVariable(*kernel_, word(), "goes_on");
    builder.CreateStore(next, opaque, true);
    emitBranchIf(builder, builder.CreateIsNotNull(builder.CreateLoad(word(), opaque, true)),
                 waiting);
    builder.SetInsertPoint(waiting);
    emit(builder, Primitive::Barrier, kLocalAndGlobalFence);
    builder.CreateBr(round);
  }

  Function* kernel_;
  Vote vote_;
  /// Masks and branches may be corrupt.
  bool distrusts_;
  Instruction* end_;
  Instruction* start_;
  AllocaInst* next_;
  AllocaInst* due_;
  /// The mask of the warp operation at which the lane waits, or 0.
  AllocaInst* wanted_;
  AllocaInst* present_;
  std::vector<BranchInst*> cuts_;
  std::vector<size_t> piecesWithPriority_;
};

}  // namespace

void waitInOnePlace(Function& kernel, const EarlyReturns& returns) {
  if (returns.beforeBarrier || !returns.warpOperations.empty())
    Rewriter(kernel, Vote::InBarrier, false).run(returns);
}

void containWaits(Function& kernel, const TargetTraits& traits) {
  EarlyReturns waits{.beforeBarrier = !callsOf(kernel, Primitive::Barrier).empty()};
  for (Instruction& instruction : instructions(kernel)) {
    if (isWarpOperation(instruction)) waits.warpOperations.push_back(cast<CallInst>(&instruction));
  }
  if (waits.beforeBarrier || !waits.warpOperations.empty())
    Rewriter(kernel, traits.votingBarrier ? Vote::InBarrier : Vote::InLocalMemory, true).run(waits);
}

void waitAtOneBarrier(Function& kernel) {
  Rewriter(kernel, Vote::NotNeeded, false).run({.beforeBarrier = true});
}

void giveBarriersPriority(Function& kernel) {
  for (CallInst* barrier : callsOf(kernel, Primitive::Barrier)) givePriority(*barrier);
}

void givePriority(CallInst& barrier) {
  barrier.addFnAttr(Attribute::get(barrier.getContext(), kPriority));
}

}  // namespace twofold::compiler
