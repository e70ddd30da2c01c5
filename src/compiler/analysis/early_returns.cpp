#include "compiler/analysis/early_returns.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/analysis/divergence.h"
#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

using Blocks = SetVector<BasicBlock*>;
using Test = function_ref<bool(const Instruction&)>;

const Value* maskOf(const Instruction& operation) {
  const auto& call = cast<CallInst>(operation);
  return call.getArgOperand(call.arg_size() - 1);
}

bool isBarrier(const Instruction& instruction) {
  return primitiveOf(instruction) == Primitive::Barrier;
}

bool holdsBlock(const Instruction& instruction) {
  return isBarrier(instruction) || (isSpecialBarrier(instruction) && isUniform(instruction));
}

bool holdsWarp(const Instruction& instruction) {
  if (!isWarpOperation(instruction)) return holdsBlock(instruction);
  const auto* mask = dyn_cast<ConstantInt>(maskOf(instruction));
  return mask && mask->isMinusOne();
}

// The lanes that were active a moment ago are all on their way.
bool mayWaitForAbsentLanes(const Instruction& instruction) {
  if (!isWarpOperation(instruction)) return false;
  const auto* mask = dyn_cast<Instruction>(maskOf(instruction));
  return !mask || ptxOpcodeOf(*mask) != "activemask" ||
         mask->getParent() != instruction.getParent();
}

/// The blocks that some threads may run after others of theirs have returned. A place that all
/// threads must pass, and that `holds` them until all are there, keeps any from returning.
Blocks blocksAfterReturns(Function& kernel, const Divergence& divergence, Test holds, Test waits) {
  Blocks leaving;
  for (BasicBlock& block : kernel) {
    if (succ_empty(&block)) leaving.insert(&block);
  }
  for (size_t index = 0; index < leaving.size(); ++index) {
    BasicBlock* block = leaving[index];
    if (divergence.isDivergent(block) || none_of(*block, holds))
      leaving.insert(pred_begin(block), pred_end(block));
  }
  DenseSet<BasicBlock*> waiting;
  for (BasicBlock& block : kernel) {
    if (divergence.isDivergent(&block) && any_of(block, waits)) waiting.insert(&block);
  }
  Blocks after;
  if (waiting.empty()) return after;
  for (BasicBlock* branching : divergence.branches()) {
    if (!leaving.contains(branching)) continue;
    const Blocks region = divergence.regionOf(branching);
    if (any_of(region, [&](BasicBlock* block) { return waiting.contains(block); }))
      after.insert_range(region);
  }
  return after;
}

[[noreturn]] void refuse(const Instruction& barrier) {
  throw Refusal(
      formatted("threads may return while others wait at {}; let all of them reach it, or "
                "end the kernel with __syncthreads()",
                ptxMnemonicOf(barrier).str()),
      sourcePlaceOf(barrier).describe());
}

// Lanes that wait at one of these do not answer when others of their warp look for their partners.
// That takes an operation on part of a warp: with a full mask, the original would hang too.
void refuseOtherWaits(const Blocks& exposed) {
  for (BasicBlock* block : exposed) {
    for (const Instruction& instruction : *block) {
      if (!is_contained({"mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix", "mbarrier"},
                        ptxOpcodeOf(instruction)))
        continue;
      throw Refusal(
          formatted("threads may return before both {} and an operation on part of a warp; "
                    "let none return early",
                    ptxMnemonicOf(instruction).str()),
          sourcePlaceOf(instruction).describe());
    }
  }
}

}  // namespace

EarlyReturns findEarlyReturns(Function& kernel) {
  const auto synchronises = [](const Instruction& each) {
    return isBarrier(each) || isSpecialBarrier(each);
  };
  if (none_of(instructions(kernel),
              [&](const Instruction& each) { return synchronises(each) || isWarpOperation(each); }))
    return {};
  const Divergence divergence(kernel);
  EarlyReturns found;
  for (BasicBlock* block : blocksAfterReturns(kernel, divergence, holdsBlock, synchronises)) {
    for (const Instruction& instruction : *block) {
      if (isSpecialBarrier(instruction)) refuse(instruction);
      found.beforeBarrier |= isBarrier(instruction);
    }
  }
  Blocks exposed = blocksAfterReturns(kernel, divergence, holdsWarp, mayWaitForAbsentLanes);
  for (size_t index = 0; index < exposed.size(); ++index) {
    BasicBlock* block = exposed[index];
    exposed.insert(succ_begin(block), succ_end(block));
    found.beforeBarrier |= any_of(*block, isBarrier);
  }
  for (Instruction& instruction : instructions(kernel)) {
    const bool isExposed = exposed.contains(instruction.getParent());
    // A counted barrier could share its number with the one that parks threads.
    if (isSpecialBarrier(instruction) &&
        (isExposed || (found.beforeBarrier && !isUniform(instruction))))
      refuse(instruction);
    if (isExposed && mayWaitForAbsentLanes(instruction))
      found.warpOperations.push_back(cast<CallInst>(&instruction));
  }
  if (!all_of(found.warpOperations, [](CallInst* each) { return holdsWarp(*each); }))
    refuseOtherWaits(exposed);
  return found;
}

}  // namespace twofold::compiler
