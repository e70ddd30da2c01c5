#include "compiler/passes/prepare/define_undefined.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/builder.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

Constant* defined(Constant* constant) {
  if (isa<UndefValue>(constant)) return Constant::getNullValue(constant->getType());
  if (!isa<ConstantVector>(constant)) return constant;
  return ConstantVector::get(map_to_vector(
      constant->operand_values(), [](Value* lane) { return defined(cast<Constant>(lane)); }));
}

void defineOperands(Instruction& instruction) {
  for (Use& operand : instruction.operands()) {
    if (auto* constant = dyn_cast<Constant>(operand)) operand = defined(constant);
  }
  if (auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    SmallVector<int> mask(shuffle->getShuffleMask());
    llvm::replace(mask, PoisonMaskElem, 0);
    shuffle->setShuffleMask(mask);
  }
}

void emitZero(Builder& builder, Value* memory, Type* element, Value* count, Value* first,
              Value* step) {
  emitFor(builder, first, count, step, [&](Value* index) {
    Value* place =
        builder.CreateInBoundsGEP(element, memory, builder.CreateZExt(index, builder.getInt64Ty()));
    builder.CreateStore(Constant::getNullValue(element), place);
  });
}

// In the array's own element type, so that the driver can still keep it in registers.
void emitZeroVariable(Builder& builder, Value* variable, Type* type, Value* first, Value* step) {
  const DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
  Type* element = storageElement(type, layout);
  if (element->isTargetExtTy()) return;
  const uint64_t count = layout.getTypeAllocSize(type) / layout.getTypeAllocSize(element);
  emitZero(builder, variable, element, builder.getInt32(static_cast<uint32_t>(count)), first, step);
}

void emitZeroArgument(Builder& builder, Argument& argument, Value* first, Value* step) {
  Value* bytes = emitParameter(builder, Parameter::LocalBytes, argument.getArgNo());
  Value* zeroed = builder.getInt32(0);
  // A pointer to void promises no alignment.
  if (argument.getParamAlign().valueOrOne() >= 4) {
    emitZero(builder, &argument, builder.getInt32Ty(), builder.CreateLShr(bytes, 2), first, step);
    zeroed = builder.CreateAnd(bytes, ~uint64_t{3});
  }
  emitZero(builder, &argument, builder.getInt8Ty(), bytes, builder.CreateAdd(zeroed, first), step);
}

void emitZeroDynamic(Builder& builder, GlobalVariable& variable, Value* first, Value* step) {
  Type* element = variable.getValueType()->getArrayElementType();
  const uint64_t width = variable.getDataLayout().getTypeAllocSize(element);
  Value* bytes = emit(builder, Primitive::DynamicLocalBytes);
  emitZero(builder, &variable, element, builder.CreateLShr(bytes, Log2_64(width)), first, step);
  Value* zeroed = builder.CreateAnd(bytes, static_cast<uint32_t>(~(width - 1)));
  emitZero(builder, &variable, builder.getInt8Ty(), bytes, builder.CreateAdd(zeroed, first), step);
}

}  // namespace

void defineUndefinedOperands(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) defineOperands(instruction);
}

void emitZeroPrivateMemory(Builder& builder, AllocaInst& variable) {
  emitZeroVariable(builder, &variable, variable.getAllocatedType(), builder.getInt32(0),
                   builder.getInt32(1));
}

void defineUndefined(Function& kernel) {
  defineUndefinedOperands(kernel);
  Instruction* start = prependBlock(kernel);
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : *start->getParent()) {
    if (auto* variable = dyn_cast<AllocaInst>(&instruction)) variables.push_back(variable);
  }
  Builder builder(start);
  for (AllocaInst* variable : variables) emitZeroPrivateMemory(builder, *variable);
}

SmallVector<Value*> localMemoryOf(Function& kernel) {
  SmallVector<Value*> memory;
  Type* local = PointerType::get(kernel.getContext(), kLocalSpace);
  for (GlobalVariable& variable : kernel.getParent()->globals()) {
    variable.removeDeadConstantUsers();
    if (variable.getType() == local && !variable.use_empty()) memory.push_back(&variable);
  }
  for (Argument& argument : kernel.args()) {
    if (argument.getType() == local && !argument.use_empty()) memory.push_back(&argument);
  }
  return memory;
}

void emitZeroLocalMemory(Builder& builder, ArrayRef<Value*> memory, const TargetTraits& traits) {
  if (memory.empty()) return;
  const auto zeroAll = [&](Value* first, Value* step) {
    for (Value* block : memory) {
      auto* variable = dyn_cast<GlobalVariable>(block);
      if (variable && variable->isDeclaration() && variable->getValueType()->isEmptyTy()) {
        emitZeroDynamic(builder, *variable, first, step);
      } else if (variable) {
        emitZeroVariable(builder, variable, variable->getValueType(), first, step);
      } else {
        emitZeroArgument(builder, *cast<Argument>(block), first, step);
      }
    }
  };
  Value* item = emitLinearLocalId(builder);
  if (traits.serialLanes) {
    emitIf(builder, builder.CreateIsNull(item),
           [&] { zeroAll(builder.getInt32(0), builder.getInt32(1)); });
  } else {
    zeroAll(item, emitGroupSize(builder));
  }
}

}  // namespace twofold::compiler
