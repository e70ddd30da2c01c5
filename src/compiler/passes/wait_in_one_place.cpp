#include "compiler/passes/wait_in_one_place.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/carry_values.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Pieces are numbered from here: first the kernel's start, then what follows each wait.
constexpr uint32_t kNothing = 0;
constexpr uint32_t kStart = 1;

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

class Rewriter {
 public:
  explicit Rewriter(Function& kernel)
      : kernel_(&kernel),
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
    Value* wanting = emitPtx(builder, "vote.sync.ballot.b32 #0, $0, -1", word(), wants);
    Value* needed = builder.CreateAnd(wanted, wanting);
    Value* alike = emitPtx(builder, "match.any.sync.b32 #0, $0, -1", word(), needed);
    Value* ready =
        builder.CreateAnd(wants, builder.CreateICmpEQ(builder.CreateAnd(needed, alike), needed));
    builder.CreateStore(builder.CreateSelect(ready, load(builder, next_), number(kNothing)), due_);
    builder.CreateStore(needed, present_);
    return builder.CreateIsNotNull(wanting);
  }

  // Each branch here is the same for all lanes of a warp.
  void meet(BasicBlock* meeting, BasicBlock* round, const EarlyReturns& returns) {
    Builder builder(ReturnInst::Create(kernel_->getContext(), meeting));
    if (!returns.warpOperations.empty()) emitBranchIf(builder, emitRollCall(builder), round);
    if (!returns.beforeBarrier) return;
    Value* next = load(builder, next_);
    builder.CreateStore(next, due_);
    emitBranchIf(builder, builder.CreateIsNotNull(emit(builder, Primitive::VotingBarrier, {next})),
                 round);
  }

  Function* kernel_;
  Instruction* end_;
  Instruction* start_;
  AllocaInst* next_;
  AllocaInst* due_;
  /// The mask of the warp operation at which the lane waits, or 0.
  AllocaInst* wanted_;
  AllocaInst* present_;
  std::vector<BranchInst*> cuts_;
};

}  // namespace

void waitInOnePlace(Function& kernel, const EarlyReturns& returns) {
  if (returns.beforeBarrier || !returns.warpOperations.empty()) Rewriter(kernel).run(returns);
}

}  // namespace twofold::compiler
