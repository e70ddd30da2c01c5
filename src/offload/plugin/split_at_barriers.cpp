#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>
#include <twofold/offload/abi.h>

#include "offload/plugin/call_graph.h"
#include "offload/plugin/cpu_passes.h"

namespace twofold::plugin {
using namespace llvm;
namespace {

/// Moves an instruction to the entry block if it depends on the arguments alone.
class Hoister {
 public:
  explicit Hoister(Function& function) : function_(&function) {}

  bool hoist(Value* value) {
    auto* instruction = dyn_cast<Instruction>(value);
    BasicBlock& entry = function_->getEntryBlock();
    if (!instruction || instruction->getParent() == &entry) return true;
    if (stuck_.contains(instruction)) return false;
    if (!isPure(*instruction) ||
        !all_of(instruction->operands(), [&](Value* operand) { return hoist(operand); })) {
      stuck_.insert(instruction);
      return false;
    }
    instruction->dropUBImplyingAttrsAndMetadata();
    instruction->moveBefore(entry.getTerminator()->getIterator());
    return true;
  }

 private:
  bool isPure(const Instruction& instruction) const {
    if (const auto* load = dyn_cast<LoadInst>(&instruction)) {
      const Value* object = load->getPointerOperand()->stripInBoundsConstantOffsets();
      return load->isSimple() &&
             (object == function_->getArg(kKernel) || object == function_->getArg(kGroup));
    }
    return !isa<PHINode>(instruction) && !instruction.mayReadFromMemory() &&
           isSafeToSpeculativelyExecute(&instruction);
  }

  Function* function_;
  DenseSet<Instruction*> stuck_;
};

std::vector<AllocaInst*> variablesOf(BasicBlock& block) {
  std::vector<AllocaInst*> variables;
  for (Instruction& instruction : block) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
  }
  return variables;
}

void returnAtBarriers(Function& function, const std::vector<CallBase*>& barriers) {
  BasicBlock* start = &function.getEntryBlock();
  IRBuilder<> builder(BasicBlock::Create(function.getContext(), "resume", &function, start));
  SwitchInst* resume = builder.CreateSwitch(function.getArg(kPhase), start);
  for (AllocaInst* variable : variablesOf(*start)) variable->moveBefore(resume->getIterator());
  for (CallBase* barrier : barriers) {
    ConstantInt* phase = builder.getInt32(resume->getNumCases() + 1);
    BasicBlock* before = barrier->getParent();
    resume->addCase(phase, before->splitBasicBlock(barrier));
    before->getTerminator()->eraseFromParent();
    IRBuilder<>(before).CreateRet(phase);
    barrier->eraseFromParent();
  }
}

void keepLiveValues(Function& function) {
  const DominatorTree tree(function);
  std::vector<Instruction*> live;
  for (Instruction& instruction : instructions(function)) {
    // A promise of __restrict is for one pass through the function.
    instruction.setMetadata(LLVMContext::MD_noalias, nullptr);
    if (any_of(instruction.uses(), [&](Use& use) { return !tree.dominates(&instruction, use); }))
      live.push_back(&instruction);
  }
  Hoister hoister(function);
  std::erase_if(live, [&](Instruction* instruction) { return hoister.hoist(instruction); });
  for (Instruction* instruction : live) DemoteRegToStack(*instruction);
}

uint64_t moveVariablesToFrames(Function& function) {
  constexpr uint64_t kLine = offload::kMaxGroupAlignment;
  uint64_t bytes = 0;
  for (AllocaInst* variable : variablesOf(function.getEntryBlock())) {
    const uint64_t stride =
        alignTo(variable->getAllocationSize(function.getDataLayout())->getFixedValue(),
                variable->getAlign());
    IRBuilder<> builder(variable);
    bytes = alignTo(bytes, variable->getAlign());
    Value* array =
        builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), function.getArg(kFrames), bytes);
    variable->replaceAllUsesWith(builder.CreateInBoundsGEP(
        ArrayType::get(builder.getInt8Ty(), stride), array, function.getArg(kIndex)));
    variable->eraseFromParent();
    // The extra line keeps the arrays out of each other's cache sets.
    bytes += stride * offload::kMaxGroupSize + kLine;
  }
  return bytes;
}

}  // namespace

void removeLifetimeMarkers(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
  }
}

Phases splitAtBarriers(Function& function) {
  const std::vector<CallBase*> barriers = callsTo("twofoldBarrier", function);
  if (barriers.empty()) return {};
  removeLifetimeMarkers(function);
  returnAtBarriers(function, barriers);
  keepLiveValues(function);
  return {static_cast<uint32_t>(barriers.size() + 1), moveVariablesToFrames(function)};
}

}  // namespace twofold::plugin
