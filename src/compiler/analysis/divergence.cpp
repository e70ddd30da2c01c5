#include "compiler/analysis/divergence.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool variesByItself(Instruction& instruction) {
  if (const auto access = memoryAccessOf(instruction)) {
    const unsigned space = access->pointer()->getType()->getPointerAddressSpace();
    const bool maybePrivate = space == kPrivateSpace || space == kGenericSpace;
    return access->atomic() ||
           (maybePrivate && !isa<Argument>(getUnderlyingObject(access->pointer())));
  }
  const auto primitive = primitiveOf(instruction);
  return primitive == Primitive::LocalId || primitive == Primitive::GlobalId ||
         isVarying(instruction);
}

// Everything between a branch and the block where its paths meet again may vary.
void addInfluence(BasicBlock* branching, const PostDominatorTree& tree,
                  SetVector<Instruction*>& varying) {
  const DomTreeNode* node = tree.getNode(branching);
  BasicBlock* join = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  SetVector<BasicBlock*> region(succ_begin(branching), succ_end(branching));
  for (size_t index = 0; index < region.size(); ++index) {
    BasicBlock* block = region[index];
    if (block == join) continue;
    for (Instruction& instruction : *block) varying.insert(&instruction);
    region.insert(succ_begin(block), succ_end(block));
  }
  if (!join) return;
  region.remove(join);
  region.insert(branching);
  for (PHINode& phi : join->phis()) {
    SmallPtrSet<Value*, 4> arriving;
    for (const auto [block, value] : zip(phi.blocks(), phi.incoming_values())) {
      if (region.contains(block)) arriving.insert(value);
    }
    if (arriving.size() > 1) varying.insert(&phi);
  }
}

}  // namespace

bool hasDivergentBarrier(Function& kernel) {
  if (callsOf(kernel, Primitive::Barrier).empty()) return false;
  const PostDominatorTree tree(kernel);
  SetVector<Instruction*> varying;
  for (Instruction& instruction : instructions(kernel)) {
    if (variesByItself(instruction)) varying.insert(&instruction);
  }
  for (size_t index = 0; index < varying.size(); ++index) {
    Instruction* instruction = varying[index];
    if (primitiveOf(*instruction) == Primitive::Barrier) return true;
    if (instruction->isTerminator() && instruction->getNumSuccessors() > 1) {
      addInfluence(instruction->getParent(), tree, varying);
    }
    for (User* user : instruction->users()) varying.insert(cast<Instruction>(user));
  }
  return false;
}

}  // namespace twofold::compiler
