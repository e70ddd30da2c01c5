#include "compiler/analysis/pointer_origins.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/analysis/variable_bytes.h"
#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

// Devices align every buffer, and so every mirror, at least like this.
constexpr uint64_t kBufferAlignment = 128;

bool keepsOnlyAlignmentBits(Instruction& instruction) {
  using namespace PatternMatch;
  const APInt* constant = nullptr;
  if (match(&instruction, m_c_And(m_Value(), m_APInt(constant)))) {
    return constant->ult(kBufferAlignment);
  }
  return match(&instruction, m_IRem(m_Value(), m_Power2(constant))) &&
         constant->ule(kBufferAlignment);
}

// Null if it may be any.
const Value* variableBehind(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  return isa<AllocaInst, GlobalVariable, Argument>(object) ? object : nullptr;
}

}  // namespace

bool isBuffer(const Argument& argument) {
  const auto* type = dyn_cast<PointerType>(argument.getType());
  return type && is_contained({kGlobalSpace, kConstantSpace}, type->getAddressSpace());
}

Origins& Origins::operator|=(const Origins& other) {
  buffers |= other.buffers;
  scratch |= other.scratch;
  constant |= other.constant;
  byValue |= other.byValue;
  unknown |= other.unknown;
  return *this;
}

PointerOrigins::PointerOrigins(Function& kernel) : kernel_(&kernel), inScratch_(none()) {
  const ReversePostOrderTraversal<Function*> order(&kernel);
  for (bool changed = true; changed;) {
    const Origins scratchBefore = inScratch_;
    const size_t holdersBefore = addressHolders_.size() + addressStores_.size();
    changed = false;
    for (BasicBlock* block : order) {
      for (Instruction& instruction : *block) {
        const Origins before = of(&instruction);
        Origins after = derive(instruction);
        after |= before;
        if (after == before) continue;
        known_[&instruction] = after;
        changed = true;
      }
    }
    changed |= inScratch_ != scratchBefore ||
               addressHolders_.size() + addressStores_.size() != holdersBefore;
  }
}

Origins PointerOrigins::none() const {
  return {SmallBitVector(static_cast<unsigned>(kernel_->arg_size()))};
}

Origins PointerOrigins::of(const Value* value) const {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  Origins origins = none();
  if (const auto* argument = dyn_cast<Argument>(value)) {
    origins.buffers[argument->getArgNo()] = isBuffer(*argument);
    origins.constant = origins.byValue = argument->hasByValAttr();
    origins.scratch = argument->getType() == PointerType::get(value->getContext(), kLocalSpace);
  } else if (const auto* variable = dyn_cast<GlobalVariable>(value)) {
    origins.scratch = variable->getAddressSpace() == kLocalSpace;
    origins.constant = variable->isConstant();
    if (!origins.scratch && !origins.constant) {
      throw Refusal("it uses the program-scope variable " + variable->getName().str());
    }
  } else if (const auto* expression = dyn_cast<ConstantExpr>(value)) {
    for (const Value* operand : expression->operands()) origins |= of(operand);
    if (isDistance(*expression)) return none();
  }
  return origins;
}

// A distance within one buffer is the same in its mirror.
bool PointerOrigins::isDistance(const User& value) const {
  if (Operator::getOpcode(&value) != Instruction::Sub) return false;
  const Origins from = of(value.getOperand(0));
  return from.buffers.count() <= 1 && from == of(value.getOperand(1));
}

Origins PointerOrigins::pointee(const Value* pointer) const {
  Origins origins = of(pointer);
  const unsigned space = pointer->getType()->getPointerAddressSpace();
  if (space == kPrivateSpace || space == kLocalSpace) {
    origins.buffers.reset();
    origins.unknown = false;
    origins.scratch |= !origins.constant;
  } else if (space != kGenericSpace) {
    origins.scratch = false;
  }
  origins.unknown |= origins.buffers.none() && !origins.scratch && !origins.constant;
  return origins;
}

bool PointerOrigins::mayHoldAddress(const Value* pointer) const {
  const Value* variable = variableBehind(pointer);
  return !variable || addressHolders_.contains(variable) || addressHolders_.contains(nullptr);
}

// A structure is copied in pieces of any type, and a union is read as any.
bool PointerOrigins::mayReadPartOfAddress(const Value* pointer, Type* type) const {
  if (!type->isSized() || addressStores_.empty()) return false;
  const DataLayout& layout = kernel_->getDataLayout();
  const VariableBytes read(pointer, layout.getTypeStoreSize(type), layout);
  return any_of(addressStores_, [&](const auto& store) {
    return read.mayOverlap({store.first, layout.getTypeStoreSize(store.second), layout});
  });
}

Origins PointerOrigins::loadedFrom(const Value* pointer, Type* type) const {
  const Origins source = of(pointer);
  const bool holdsAddress = type->isPtrOrPtrVectorTy() ||
                            (type->isIntOrIntVectorTy(64) && mayHoldAddress(pointer)) ||
                            mayReadPartOfAddress(pointer, type);
  Origins origins = source.scratch && holdsAddress ? inScratch_ : none();
  origins.unknown |=
      type->isPtrOrPtrVectorTy() && (source.buffers.any() || source.constant || source.unknown);
  return origins;
}

Origins PointerOrigins::derive(Instruction& instruction) {
  Origins origins = none();
  if (const auto access = memoryAccessOf(instruction)) {
    for (const Use& value : access->values()) {
      inScratch_ |= of(value);
      if (of(value) == none()) continue;
      addressHolders_.insert(variableBehind(access->pointer()));
      if (of(access->pointer()).scratch)
        addressStores_.insert({access->pointer(), value->getType()});
    }
    return loadedFrom(access->pointer(), instruction.getType());
  }
  if (isa<AllocaInst>(instruction)) {
    origins.scratch = true;
    return origins;
  }
  if (isa<CmpInst>(instruction) || isOutput(instruction)) return origins;
  for (const Value* operand : instruction.operands()) {
    // What sincos and its like return says nothing of where they put their second result.
    const bool consumed = isa<CallInst>(instruction) && operand->getType()->isPointerTy() &&
                          !instruction.getType()->isPointerTy();
    if (!consumed) origins |= of(operand);
  }
  // Noted here, because a later choice between this pointer and a known one would hide it.
  origins.unknown |= isa<IntToPtrInst>(instruction) && origins == none();
  if (keepsOnlyAlignmentBits(instruction)) {
    inspectsAlignment_ |= origins.buffers.any();
    return none();
  }
  return isDistance(instruction) ? none() : origins;
}

}  // namespace twofold::compiler
