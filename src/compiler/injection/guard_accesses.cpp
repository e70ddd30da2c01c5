#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/injection/accesses.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/ptx_instruction.h"
#include "manifest/injection_block.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

/// Memory that an access may lie in.
struct Object {
  unsigned space = kGlobalSpace;
  /// Null for one that the kernel reaches only by following pointers.
  Value* origin = nullptr;
  /// Its number for Parameter::RangeBytes, if only the host knows its size.
  std::optional<unsigned> range;
  /// Otherwise 0 stands for dynamic local memory.
  uint64_t bytes = 0;
};

std::vector<Object> objectsOf(Function& kernel, const KernelManifest& manifest, Wrapping wrapping) {
  const DataLayout& layout = kernel.getDataLayout();
  std::vector<Object> objects;
  for (Argument& argument : kernel.args()) {
    if (!argument.getType()->isPointerTy()) continue;
    const unsigned space = argument.getType()->getPointerAddressSpace();
    const unsigned number = argument.getArgNo();
    if (space == kParameterSpace) {
      const uint64_t bytes = manifest.arguments.at(number).bytes;
      objects.push_back({space, &argument, {}, bytes});
      // No analysis has said which of these are addresses.
      if (wrapping == Wrapping::None && bytes == sizeof(uint64_t))
        objects.push_back({kGlobalSpace, &argument, number});
    } else if (argument.hasByValAttr()) {
      objects.push_back(
          {space, &argument, {}, layout.getTypeAllocSize(argument.getParamByValType())});
    } else {
      objects.push_back({space, &argument, number});
    }
  }
  for (unsigned index = 0; manifest.followsPointers && index < kRangesInReach; ++index)
    objects.push_back({kGlobalSpace, nullptr, static_cast<unsigned>(kernel.arg_size()) + index});
  for (GlobalVariable& variable : kernel.getParent()->globals()) {
    variable.removeDeadConstantUsers();
    if (variable.use_empty()) continue;
    objects.push_back({variable.getAddressSpace(),
                       &variable,
                       {},
                       layout.getTypeAllocSize(variable.getValueType())});
  }
  for (Instruction& instruction : kernel.getEntryBlock()) {
    const auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (variable && !isAllocaPromotable(variable)) {
      objects.push_back(
          {kPrivateSpace, &instruction, {}, variable->getAllocationSize(layout)->getFixedValue()});
    }
  }
  return objects;
}

Value* emitWide(Builder& builder, Value* address) {
  if (address->getType()->isPointerTy()) {
    const DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
    address = builder.CreatePtrToInt(address, layout.getIntPtrType(address->getType()));
  }
  return builder.CreateZExt(address, builder.getInt64Ty());
}

class Guard {
 public:
  Guard(const AnyAccess& access, bool isPtx)
      : access_(&access), isPtx_(isPtx), builder_(access.instruction) {
    Value* address = access.pointer();
    if (access.displacement != 0) {
      address = builder_.CreateAdd(address,
                                   ConstantInt::getSigned(address->getType(), access.displacement));
    }
    address_ = emitWide(builder_, address);
  }

  // The unlikely objects cost time only after a fault.
  void emitCheck(ArrayRef<Object> objects, AllocaInst* allowed,
                 function_ref<void(Builder&)> onWild) {
    std::array<SmallVector<const Object*>, 2> byLikelihood;
    for (const Object& object : objects) {
      if (canReach(object))
        byLikelihood.at(is_contained(access_->likely, object.origin) ? 1 : 0).push_back(&object);
    }
    Value* aligned =
        builder_.CreateIsNull(builder_.CreateAnd(address_, access_->alignment - 1), "aligned");
    Value* plain = builder_.CreateAnd(aligned, emitInAny(byLikelihood[1]));
    builder_.CreateStore(plain, allowed);
    emitIf(builder_, builder_.CreateNot(plain), [&] {
      Value* elsewhere = builder_.CreateAnd(aligned, emitInAny(byLikelihood[0]));
      builder_.CreateStore(elsewhere, allowed);
      emitIf(builder_, builder_.CreateNot(elsewhere), [&] { onWild(builder_); });
    });
    executeOnlyIf(*access_->instruction, load(builder_, allowed));
  }

 private:
  bool canReach(const Object& object) const {
    return object.space == access_->space ||
           (access_->space == kGenericSpace && object.space != kParameterSpace);
  }

  Value* emitBase(const Object& object) {
    // In PTX a pointer may lead into the middle of its allocation.
    if (isPtx_ && object.range) return emitParameter(builder_, Parameter::RangeBase, *object.range);
    Value* base = emitWide(builder_, object.origin);
    if (access_->space != kGenericSpace || object.space == kGlobalSpace) return base;
    return emitPtx(builder_,
                   object.space == kLocalSpace ? "cvta.shared.u64 #0, $0" : "cvta.local.u64 #0, $0",
                   builder_.getInt64Ty(), base, PtxEffect::None);
  }

  Value* emitSize(const Object& object) {
    if (object.range) return emitParameter(builder_, Parameter::RangeBytes, *object.range);
    if (object.bytes != 0 || object.space != kLocalSpace) return builder_.getInt64(object.bytes);
    return emitWide(builder_, emit(builder_, Primitive::DynamicLocalBytes));
  }

  Value* emitInAny(ArrayRef<const Object*> objects) {
    Value* inside = builder_.getFalse();
    for (const Object* object : objects) {
      Value* first = builder_.CreateSub(address_, emitBase(*object), "offset");
      Value* last = builder_.CreateAdd(first, builder_.getInt64(access_->bytes - 1));
      Value* size = emitSize(*object);
      inside = builder_.CreateOr(builder_.CreateAnd(builder_.CreateICmpULT(first, size),
                                                    builder_.CreateICmpULT(last, size)),
                                 inside, "inside");
    }
    return inside;
  }

  const AnyAccess* access_;
  bool isPtx_;
  Builder builder_;
  Value* address_ = nullptr;
};

}  // namespace

void guardAccesses(Function& kernel, ArrayRef<AnyAccess> accesses, const KernelManifest& manifest,
                   const CompileRequest& request, function_ref<void(Builder&)> onWild) {
  const std::vector<Object> objects = objectsOf(kernel, manifest, request.variant.wrapping);
  AllocaInst* allowed = createVariable(kernel, Type::getInt1Ty(kernel.getContext()), "allowed");
  // Last first: each splits its block, which costs as much as the code that follows.
  for (const AnyAccess& access : reverse(accesses)) {
    if (!access.fixed)
      Guard(access, request.source.language == Language::Ptx).emitCheck(objects, allowed, onWild);
  }
}

}  // namespace twofold::compiler
