#include "compiler/analysis/divergence.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool variesByItself(Instruction& instruction) {
  const auto access = memoryAccessOf(instruction);
  if (access && access->pointer()->getType()->isPointerTy()) {
    const unsigned space = access->pointer()->getType()->getPointerAddressSpace();
    const bool maybePrivate = space == kPrivateSpace || space == kGenericSpace;
    return access->atomic() ||
           (maybePrivate && !isa<Argument>(getUnderlyingObject(access->pointer())));
  }
  const auto primitive = primitiveOf(instruction);
  return primitive == Primitive::LocalId || primitive == Primitive::GlobalId ||
         isVarying(instruction);
}

}  // namespace

Divergence::Divergence(Function& kernel) : tree_(kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    if (variesByItself(instruction)) varying_.insert(&instruction);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows
  for (size_t index = 0; index < varying_.size(); ++index) {
    Instruction* instruction = varying_[index];
    if (instruction->isTerminator() && instruction->getNumSuccessors() > 1) {
      addInfluence(instruction->getParent());
    }
    for (User* user : instruction->users()) {
      if (!isUniform(*cast<Instruction>(user))) varying_.insert(cast<Instruction>(user));
    }
  }
}

BasicBlock* Divergence::joinOf(BasicBlock* branching) const {
  const DomTreeNode* node = tree_.getNode(branching);
  return node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
}

SetVector<BasicBlock*> Divergence::regionOf(BasicBlock* branching) const {
  BasicBlock* join = joinOf(branching);
  SetVector<BasicBlock*> region(succ_begin(branching), succ_end(branching));
  for (size_t index = 0; index < region.size(); ++index) {
    BasicBlock* block = region[index];
    if (block != join) region.insert(succ_begin(block), succ_end(block));
  }
  region.remove(join);
  return region;
}

// Everything between a branch and the block where its paths meet again may vary.
void Divergence::addInfluence(BasicBlock* branching) {
  branches_.push_back(branching);
  SetVector<BasicBlock*> region = regionOf(branching);
  for (BasicBlock* block : region) {
    if (!divergent_.insert(block).second) continue;
    for (Instruction& instruction : *block) varying_.insert(&instruction);
  }
  BasicBlock* join = joinOf(branching);
  if (!join) return;
  region.insert(branching);
  for (PHINode& phi : join->phis()) {
    SmallPtrSet<Value*, 4> arriving;
    for (const auto [block, value] : zip(phi.blocks(), phi.incoming_values())) {
      if (region.contains(block)) arriving.insert(value);
    }
    if (arriving.size() > 1) varying_.insert(&phi);
  }
}

bool hasDivergentBarrier(Function& kernel) {
  const SmallVector<CallInst*> barriers = callsOf(kernel, Primitive::Barrier);
  if (barriers.empty()) return false;
  const Divergence divergence(kernel);
  return any_of(barriers,
                [&](CallInst* call) { return divergence.isDivergent(call->getParent()); });
}

}  // namespace twofold::compiler
