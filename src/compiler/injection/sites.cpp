#include "compiler/injection/sites.h"

#include <llvm/IR/InstIterator.h>

#include "compiler/injection/make_containable.h"
#include "compiler/ir/ptx_instruction.h"
#include "compiler/passes/prepare/defer_float_folding.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "manifest/injection_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

bool canBeHit(const Type* type) {
  if (type->isPointerTy()) return true;
  if (type->isVectorTy() && type->isIntOrIntVectorTy(1)) return false;
  return (type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()) &&
         is_contained(kCorruptedWidths, type->getScalarSizeInBits());
}

bool isInPtx(const Instruction& instruction) {
  return instruction.getDataLayout().getPointerSizeInBits(kLocalSpace) == 32;
}

// Moves, changes of width and a product that fuses with its sum take no instruction of their own.
bool costsAnInstruction(const Instruction& instruction) {
  if (isa<GetElementPtrInst>(instruction)) return !isFixedAddress(&instruction);
  // A lane that is not in its own mask, or waits for one that never comes, can hang the hardware.
  if (primitiveOf(instruction) == Primitive::Lanes) return false;
  if (isa<CallInst>(instruction))
    return !isProductInSum(instruction) && !isHiddenOperand(instruction);
  return isa<BinaryOperator, CmpInst, SelectInst, LoadInst, AtomicRMWInst, ExtractValueInst,
             SIToFPInst, UIToFPInst, FPToSIInst, FPToUIInst, FPExtInst, FPTruncInst>(instruction);
}

SiteKind kindOf(const Instruction& result, bool reads) {
  const Type* type = result.getType();
  const auto* part = dyn_cast<ExtractValueInst>(&result);
  const StringRef mnemonic = ptxMnemonicOf(part ? *part->getAggregateOperand() : result);
  if (reads) return SiteKind::Load;
  if (type->isIntegerTy(1)) return SiteKind::Predicate;
  if (type->isFPOrFPVectorTy() || mnemonic.contains(".f") || mnemonic.contains(".bf16"))
    return SiteKind::Float;
  const bool wideInPtx = type->isIntegerTy(64) && !primitiveOf(result) && isInPtx(result);
  return type->isPointerTy() || wideInPtx ? SiteKind::Address : SiteKind::Integer;
}

Value* emitChanged(Builder& builder, Value* value, size_t choice, ChangeBits change) {
  Type* type = value->getType();
  if (const auto* vector = dyn_cast<FixedVectorType>(type)) {
    const uint64_t lane = choice % vector->getNumElements();
    Value* element = emitChanged(builder, builder.CreateExtractElement(value, lane), 0, change);
    return builder.CreateInsertElement(value, element, lane);
  }
  const auto width =
      static_cast<unsigned>(builder.GetInsertBlock()->getDataLayout().getTypeSizeInBits(type));
  Value* narrow = builder.CreateBitOrPointerCast(value, builder.getIntNTy(width));
  Value* bits =
      change(builder, builder.CreateZExt(narrow, builder.getIntNTy(std::max(width, 32U))), width);
  if (width == 1) return builder.CreateIsNotNull(bits);
  return builder.CreateBitOrPointerCast(builder.CreateTrunc(bits, narrow->getType()), type);
}

}  // namespace

std::vector<Site> findSites(Function& kernel, ArrayRef<AnyAccess> accesses) {
  DenseMap<const Value*, const AnyAccess*> accessAt;
  for (const AnyAccess& access : accesses) accessAt[access.instruction] = &access;
  std::vector<Site> sites;
  for (Instruction& instruction : instructions(kernel)) {
    const auto* part = dyn_cast<ExtractValueInst>(&instruction);
    const AnyAccess* access = accessAt.lookup(part ? part->getAggregateOperand() : &instruction);
    if (access && !part && access->kind != AccessKind::Read && !isStandIn(instruction)) {
      for (const Use& value : access->values()) {
        // PTX has no vector registers; only the zeroing of memory stores a vector there.
        if (canBeHit(value->getType()) && !(isInPtx(instruction) && value->getType()->isVectorTy()))
          sites.push_back({&instruction, value.getOperandNo(), SiteKind::StoredValue});
      }
      if (!access->fixed)
        sites.push_back({&instruction, access->pointerOperand, SiteKind::StoreAddress});
    }
    if (!instruction.use_empty() && canBeHit(instruction.getType()) &&
        costsAnInstruction(instruction)) {
      sites.push_back({&instruction, std::nullopt, kindOf(instruction, access != nullptr)});
    }
  }
  return sites;
}

void rewriteSite(const Site& site, size_t choice, ChangeBits change) {
  if (site.operand) {
    Builder builder(site.instruction);
    Use& operand = site.instruction->getOperandUse(*site.operand);
    operand = emitChanged(builder, operand, choice, change);
    return;
  }
  const SmallVector<Use*> uses(make_pointer_range(site.instruction->uses()));
  Builder builder(site.instruction->getNextNode());
  Value* changed = emitChanged(builder, site.instruction, choice, change);
  for (Use* use : uses) use->set(changed);
}

}  // namespace twofold::compiler
