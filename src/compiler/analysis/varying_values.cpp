#include "compiler/analysis/varying_values.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool isGroupVariable(const Value& value) {
  return isa<GlobalVariable, Argument>(value) && value.getType()->isPointerTy() &&
         value.getType()->getPointerAddressSpace() == kLocalSpace;
}

Value* variableBehind(Value* address) {
  SetVector<Value*> reached;
  reached.insert(address);
  Value* found = nullptr;
  for (size_t index = 0; index < reached.size(); ++index) {
    Value* value = reached[index];
    if (isGroupVariable(*value)) {
      if (found) return nullptr;
      found = value;
    } else if (auto* instruction = dyn_cast<Instruction>(value)) {
      if (!memoryAccessOf(*instruction)) reached.insert_range(instruction->operand_values());
    } else if (auto* expression = dyn_cast<ConstantExpr>(value)) {
      reached.insert_range(expression->operand_values());
    }
  }
  return found;
}

bool staysTheSameIn(const Cycle& cycle, const Value* value, int depth = 8) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !cycle.contains(instruction->getParent())) return true;
  const bool readsParameter = ptxSpaceOf(*instruction) == ptx::Space::Parameter;
  return depth > 0 && !isa<PHINode>(instruction) &&
         (readsParameter || !instruction->mayReadOrWriteMemory()) &&
         all_of(instruction->operand_values(),
                [&](const Value* operand) { return staysTheSameIn(cycle, operand, depth - 1); });
}

// A fence within a group shows it nothing of other groups.
bool isFenceOrNap(const Instruction& instruction) {
  constexpr uint64_t kGlobalFence = 2;
  if (is_contained({"membar", "fence", "nanosleep"}, ptxOpcodeOf(instruction)))
    return !hasPtxModifier(instruction, "cta");
  const auto* call = dyn_cast<CallInst>(&instruction);
  const auto builtin = call ? builtinOf(*call) : std::nullopt;
  if (!builtin || !builtin->name.ends_with("_fence") || call->arg_empty())
    return isa<FenceInst>(instruction);
  const auto* flags = dyn_cast<ConstantInt>(call->getArgOperand(0));
  return !flags || (flags->getZExtValue() & kGlobalFence) != 0;
}

bool isComparison(const Instruction& instruction) {
  return isa<CmpInst>(instruction) || ptxOpcodeOf(instruction) == "setp";
}

// A walk along links gets on with each turn.
bool leadsToItsNextAddress(const MemoryAccess& load, const Cycle& cycle) {
  SetVector<Instruction*> computed;
  computed.insert(load.instruction);
  for (size_t index = 0; index < computed.size(); ++index) {
    for (User* user : computed[index]->users()) {
      auto* next = cast<Instruction>(user);
      if (next == load.instruction) return true;
      if (cycle.contains(next->getParent()) && !isComparison(*next)) computed.insert(next);
    }
  }
  return false;
}

// The values that a branch within the loop may choose.
void addChoices(const Cycle& cycle, SetVector<Instruction*>& values) {
  for (BasicBlock* block : cycle.blocks()) {
    for (PHINode& phi : block->phis()) {
      SmallPtrSet<Value*, 4> choices;
      for (BasicBlock* from : phi.blocks()) {
        if (cycle.contains(from)) choices.insert(phi.getIncomingValueForBlock(from));
      }
      if (choices.size() > 1) values.insert(&phi);
    }
  }
}

bool writesGroupMemory(Instruction& instruction) {
  const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
  if (!access || access->kind != AccessKind::Write) return false;
  const Type* address = access->pointer()->getType();
  return address->isPointerTy() ? address->getPointerAddressSpace() == kLocalSpace
                                : ptxSpaceOf(instruction) == ptx::Space::Shared;
}

bool isZero(const Value* value) {
  return isa<Constant>(value) && cast<Constant>(value)->isNullValue();
}

// An increment has no operand in OpenCL, and its bound in PTX.
bool counts(const MemoryAccess& atomic) {
  return (atomic.kind == AccessKind::AtomicAdd && none_of(atomic.values(), isZero)) ||
         hasPtxModifier(*atomic.instruction, "inc") || hasPtxModifier(*atomic.instruction, "dec");
}

bool onlyReads(const MemoryAccess& atomic) {
  const MutableArrayRef<Use> values = atomic.values();
  if (values.size() == 2) return values[0].get() == values[1].get();
  if (values.empty()) return atomic.kind != AccessKind::AtomicAdd;
  return is_contained({AccessKind::AtomicAdd, AccessKind::AtomicOr}, atomic.kind) &&
         isZero(values[0]);
}

Value* withoutCasts(Value* value) {
  while (isa<BitCastInst, AddrSpaceCastInst>(value)) value = cast<User>(value)->getOperand(0);
  return value;
}

bool accesses(Instruction& instruction, Value* address) {
  const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
  return access && withoutCasts(access->pointer()) == withoutCasts(address);
}

bool isSwap(const MemoryAccess& access) { return access.atomic() && access.values().size() == 2; }

bool exitsOnSuccess(const Cycle& cycle, const MemoryAccess& swap) {
  SmallVector<BasicBlock*> exiting;
  cycle.getExitingBlocks(exiting);
  return any_of(exiting, [&](BasicBlock* block) {
    const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    auto* test = branch ? dyn_cast<Instruction>(branch->getCondition()) : nullptr;
    if (!test || !isComparison(*test)) return false;
    const auto operands = map_to_vector(test->operand_values(), withoutCasts);
    return is_contained(operands, swap.instruction) &&
           is_contained(operands, withoutCasts(swap.values().front()));
  });
}

// A thread that tries again with what it last found fails only if another has got on meanwhile.
bool isLockFree(const Cycle& cycle, const MemoryAccess& swap, const DominatorTree& dominators) {
  const auto wasFound = [&](Value* value) {
    auto* source = dyn_cast<Instruction>(withoutCasts(value));
    return source && cycle.contains(source->getParent()) && accesses(*source, swap.pointer());
  };
  Value* expected = withoutCasts(swap.values().front());
  const auto* carried = dyn_cast<PHINode>(expected);
  const bool isCarried = carried && carried->getParent() == cycle.getHeader();
  const bool triesInEachTurn = all_of(predecessors(cycle.getHeader()), [&](BasicBlock* before) {
    return !cycle.contains(before) ||
           (dominators.dominates(swap.instruction->getParent(), before) &&
            wasFound(isCarried ? carried->getIncomingValueForBlock(before) : expected));
  });
  return triesInEachTurn && exitsOnSuccess(cycle, swap);
}

// A semaphore gives back what it could not take.
bool isUndoneIn(const Cycle& cycle, const MemoryAccess& counter) {
  return any_of(cycle.blocks(), [&](BasicBlock* block) {
    return any_of(*block, [&](Instruction& other) {
      if (!accesses(other, counter.pointer())) return false;
      const MemoryAccess access = *memoryAccessOf(other);
      const auto valueOf = [](const Use& use) { return use.get(); };
      return access.atomic() &&
             (cast<CallInst>(other).getCalledOperand() !=
                  cast<CallInst>(counter.instruction)->getCalledOperand() ||
              !equal(map_range(access.values(), valueOf), map_range(counter.values(), valueOf)));
    });
  });
}

}  // namespace

bool showsOrder(const MemoryAccess& atomic, bool inGroupMemory) {
  const bool setsFlag = all_of(atomic.values(), [](Value* value) { return isa<Constant>(value); });
  return !atomic.instruction->use_empty() ||
         (inGroupMemory && atomic.kind == AccessKind::AtomicOrderDependent && !setsFlag);
}

std::vector<GroupAccess> accessesToVaryingVariables(ArrayRef<MemoryAccess> groupAccesses,
                                                    bool atomicsAnywhere) {
  SmallPtrSet<Value*, 4> varying;
  if (atomicsAnywhere) varying.insert(nullptr);
  for (const MemoryAccess& access : groupAccesses) {
    if (access.atomic() && showsOrder(access, true))
      varying.insert(variableBehind(access.pointer()));
  }
  std::vector<GroupAccess> found;
  if (varying.empty()) return found;
  for (const MemoryAccess& access : groupAccesses) {
    Value* variable = variableBehind(access.pointer());
    if (!variable || varying.contains(variable) || varying.contains(nullptr))
      found.push_back({access, variable});
  }
  return found;
}

Waits::Waits(Function& kernel) : dominators_(kernel) {
  cycles_.compute(kernel);
  for (BasicBlock& block : kernel) {
    if (none_of(block, isFenceOrNap)) continue;
    for (const Cycle* cycle = cycles_.getCycle(&block); cycle; cycle = cycle->getParentCycle())
      fenced_.insert(cycle);
  }
}

bool Waits::repeats(const MemoryAccess& access) const {
  const Cycle* cycle = cycles_.getCycle(access.instruction->getParent());
  return cycle && staysTheSameIn(*cycle, access.pointer());
}

bool Waits::isLockFreeSwap(Instruction& instruction) const {
  const std::optional<MemoryAccess> access = memoryAccessOf(instruction);
  const Cycle* cycle = cycles_.getCycle(instruction.getParent());
  return access && isSwap(*access) && cycle && isLockFree(*cycle, *access, dominators_);
}

bool Waits::mayPoll(const MemoryAccess& atomic, const Cycle& cycle) const {
  if (onlyReads(atomic)) return true;
  if (!repeats(atomic) || is_contained({AccessKind::AtomicMin, AccessKind::AtomicMax}, atomic.kind))
    return false;
  return counts(atomic) ? isUndoneIn(cycle, atomic) : !isLockFreeSwap(*atomic.instruction);
}

bool Waits::decidesExit(const MemoryAccess& load, const Cycle& cycle) const {
  if (leadsToItsNextAddress(load, cycle)) return false;
  SetVector<Instruction*> dependent;
  dependent.insert(load.instruction);
  bool decides = false;
  bool branches = false;
  for (size_t index = 0; index < dependent.size(); ++index) {
    Instruction* instruction = dependent[index];
    if (!cycle.contains(instruction->getParent())) continue;
    if (accesses(*instruction, load.pointer()) && isLockFreeSwap(*instruction)) return false;
    if (instruction->isTerminator()) {
      decides |=
          any_of(successors(instruction), [&](BasicBlock* next) { return !cycle.contains(next); });
      if (!std::exchange(branches, true)) addChoices(cycle, dependent);
    }
    decides |= writesGroupMemory(*instruction) && repeats(load);
    for (User* user : instruction->users()) dependent.insert(cast<Instruction>(user));
  }
  return decides;
}

bool Waits::mayWaitAt(const MemoryAccess& access, bool seesOtherGroups) const {
  const Cycle* innermost = cycles_.getCycle(access.instruction->getParent());
  if (access.kind == AccessKind::Read && !seesOtherGroups &&
      !hasPtxModifier(*access.instruction, "nc")) {
    for (const Cycle* cycle = innermost; cycle; cycle = cycle->getParentCycle()) {
      if (fenced_.contains(cycle) && decidesExit(access, *cycle)) return true;
    }
  }
  if (!innermost || !(access.atomic() ? mayPoll(access, *innermost) : seesOtherGroups))
    return false;
  const Cycle* outermost = innermost;
  while (outermost->getParentCycle()) outermost = outermost->getParentCycle();
  SetVector<Instruction*> dependent;
  dependent.insert(access.instruction);
  bool branches = false;
  for (size_t index = 0; index < dependent.size(); ++index) {
    Instruction* instruction = dependent[index];
    if (!outermost->contains(instruction->getParent())) continue;
    if (!access.atomic() && accesses(*instruction, access.pointer()) &&
        isLockFreeSwap(*instruction))
      return false;
    // One thread may poll for its whole group, and pass on what it sees.
    const std::optional<MemoryAccess> store = memoryAccessOf(*instruction);
    branches |= instruction->isTerminator() ||
                (store && store->kind == AccessKind::Write && repeats(access));
    for (User* user : instruction->users()) dependent.insert(cast<Instruction>(user));
  }
  return branches;
}

DenseSet<const Value*> valuesFromData(Function& kernel, ArrayRef<Instruction*> loads,
                                      const SmallPtrSetImpl<Instruction*>& bufferWrites) {
  SetVector<Instruction*> dependent(loads.begin(), loads.end());
  bool reachedScratch = false;
  for (size_t index = 0; index < dependent.size(); ++index) {
    Instruction* instruction = dependent[index];
    for (User* user : instruction->users()) dependent.insert(cast<Instruction>(user));
    const std::optional<MemoryAccess> access = memoryAccessOf(*instruction);
    if (!access || access->kind == AccessKind::Read || bufferWrites.contains(instruction) ||
        std::exchange(reachedScratch, true))
      continue;
    for (Instruction& other : instructions(kernel)) {
      if (memoryAccessOf(other) && ptxSpaceOf(other) != ptx::Space::Parameter)
        dependent.insert(&other);
    }
  }
  DenseSet<const Value*> values(dependent.begin(), dependent.end());
  SetVector<Instruction*> own;
  for (const Primitive id : {Primitive::LocalId, Primitive::GlobalId})
    own.insert_range(callsOf(kernel, id));
  for (size_t index = 0; index < own.size(); ++index) {
    values.erase(own[index]);
    for (User* user : own[index]->users()) {
      if (!memoryAccessOf(*cast<Instruction>(user))) own.insert(cast<Instruction>(user));
    }
  }
  return values;
}

}  // namespace twofold::compiler
