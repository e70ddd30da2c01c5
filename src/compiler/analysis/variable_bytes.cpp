#include "compiler/analysis/variable_bytes.h"

#include <numeric>

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

namespace twofold::compiler {
using namespace llvm;
namespace {

bool isPassedAround(const Value& pointer) {
  return any_of(pointer.uses(), [](const Use& use) {
    const User* user = use.getUser();
    if (isa<GEPOperator, AddrSpaceCastOperator>(user)) return isPassedAround(*user);
    if (isa<StoreInst>(user)) return use.getOperandNo() != StoreInst::getPointerOperandIndex();
    return !isa<LoadInst, CallInst, CmpInst>(user);
  });
}

// An index into an array of numbers stays inside it.
bool indexesNumbers(const GEPOperator& step) {
  const auto* first = dyn_cast<ConstantInt>(step.getOperand(1));
  const Type* element = step.getResultElementType();
  return step.getSourceElementType()->isArrayTy() && first && first->isZero() &&
         !step.hasAllConstantIndices() &&
         (element->isIntOrIntVectorTy() || element->isFPOrFPVectorTy());
}

}  // namespace

VariableBytes::VariableBytes(const Value* pointer, uint64_t size, const DataLayout& layout)
    : size_(static_cast<int64_t>(size)) {
  for (pointer = pointer->stripPointerCasts(); const auto* step = dyn_cast<GEPOperator>(pointer);
       pointer = step->getPointerOperand()->stripPointerCasts()) {
    SmallMapVector<Value*, APInt, 4> terms;
    APInt fixed(64, 0);
    if (!step->collectOffset(layout, 64, terms, fixed)) return;
    if (indexesNumbers(*step)) {
      size_ += static_cast<int64_t>(
          layout.getTypeAllocSize(step->getSourceElementType()).getFixedValue() -
          layout.getTypeAllocSize(step->getResultElementType()).getFixedValue());
      continue;
    }
    offset_ += fixed.getSExtValue();
    for (const APInt& scale : make_second_range(terms))
      stride_ = std::gcd(stride_, scale.getSExtValue());
  }
  if (isa<AllocaInst, GlobalVariable, Argument>(pointer)) variable_ = pointer;
}

bool VariableBytes::mayOverlap(const VariableBytes& other) const {
  if (!variable_ || !other.variable_) {
    const Value* known = variable_ ? variable_ : other.variable_;
    return !known || isPassedAround(*known);
  }
  if (variable_ != other.variable_) return false;
  const int64_t distance = other.offset_ - offset_;
  const int64_t period = std::gcd(stride_, other.stride_);
  if (period == 0) return distance < size_ && -distance < other.size_;
  const int64_t ahead = (distance % period + period) % period;
  return ahead < size_ || period - ahead < other.size_;
}

}  // namespace twofold::compiler
