#include "compiler/frontend/lower_builtins.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "compiler/frontend/inline_ptx.h"
#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/memory_access.h"
#include "compiler/passes/prepare/defer_float_folding.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

void replace(CallInst& call, Value* value) {
  if (!call.getType()->isVoidTy()) call.replaceAllUsesWith(value);
  call.eraseFromParent();
}

std::optional<Primitive> idPrimitive(StringRef name) {
  return StringSwitch<std::optional<Primitive>>(name)
      .Case("get_local_id", Primitive::LocalId)
      .Cases({"get_local_size", "get_enqueued_local_size"}, Primitive::LocalSize)
      .Case("get_group_id", Primitive::GroupId)
      .Case("get_num_groups", Primitive::GroupCount)
      .Case("get_global_id", Primitive::GlobalId)
      .Case("get_global_size", Primitive::GlobalSize)
      .Case("get_global_offset", Primitive::GlobalOffset)
      .Default(std::nullopt);
}

// Passes rely on a constant dimension below 3. Drivers differ on the others, so there the call
// stays.
Value* emitId(Builder& builder, Primitive primitive, const CallInst& call) {
  Value* dimension = call.getArgOperand(0);
  const auto* constant = dyn_cast<ConstantInt>(dimension);
  if (constant && constant->getZExtValue() < 3) return emit(builder, primitive, {dimension});
  Instruction* outside = builder.Insert(call.clone());
  if (constant) return outside;
  // Any of them will do, and the driver folds a constant.
  outside->setOperand(0, builder.getInt32(3));
  Value* result = outside;
  for (unsigned candidate = 0; candidate < 3; ++candidate) {
    Value* chosen = builder.CreateICmpEQ(dimension, builder.getInt32(candidate));
    result = builder.CreateSelect(chosen, emit(builder, primitive, candidate), result);
  }
  return result;
}

Value* emitGlobalLinearId(Builder& builder) {
  Value* linear = builder.getInt64(0);
  for (const unsigned dimension : {2U, 1U, 0U}) {
    Value* id = emit(builder, Primitive::GlobalId, dimension);
    id = builder.CreateSub(id, emit(builder, Primitive::GlobalOffset, dimension));
    Value* size = emit(builder, Primitive::GlobalSize, dimension);
    linear = builder.CreateAdd(builder.CreateMul(linear, size), id);
  }
  return linear;
}

// The element offset is folded into the pointer, so that the pointer is the address written.
void lowerVectorStore(CallInst& call, const OpenClBuiltin& builtin) {
  Builder builder(&call);
  Type* element = typeNamed(builtin.parameters[2].type, call.getContext());
  const auto* vector = dyn_cast<FixedVectorType>(call.getArgOperand(0)->getType());
  const unsigned lanes = vector ? vector->getNumElements() : 1;
  const unsigned stride = lanes == 3 && builtin.name.starts_with("vstorea") ? 4 : lanes;
  Value* index = builder.CreateMul(call.getArgOperand(1), builder.getInt64(stride));
  call.setArgOperand(2, builder.CreateGEP(element, call.getArgOperand(2), index));
  call.setArgOperand(1, builder.getInt64(0));
  annotate(
      {&call, AccessKind::Write, 2, 0, 1, uint64_t{lanes} * element->getScalarSizeInBits() / 8});
}

void lowerAsyncCopy(CallInst& call, const OpenClBuiltin& builtin) {
  Builder builder(&call);
  Type* element = typeNamed(builtin.parameters[0].type, call.getContext());
  // Three lanes are copied as four.
  if (auto* vector = dyn_cast<FixedVectorType>(element); vector && vector->getNumElements() == 3) {
    element = FixedVectorType::get(vector->getElementType(), 4);
  }
  Value* destination = call.getArgOperand(0);
  const bool toLocal = destination->getType()->getPointerAddressSpace() == kLocalSpace;
  Value* stride = call.arg_size() == 5 ? call.getArgOperand(3) : builder.getInt64(1);
  Value* item = builder.CreateZExt(emitLinearLocalId(builder), builder.getInt64Ty());
  Value* items = builder.CreateZExt(emitGroupSize(builder), builder.getInt64Ty());
  emitFor(builder, item, call.getArgOperand(2), items, [&](Value* index) {
    Value* strided = builder.CreateMul(index, stride);
    Value* from = builder.CreateGEP(element, call.getArgOperand(1), toLocal ? strided : index);
    Value* value = builder.CreateLoad(element, from);
    builder.CreateStore(value, builder.CreateGEP(element, destination, toLocal ? index : strided));
  });
  replace(call, Constant::getNullValue(call.getType()));
}

// sincos and its like write a second result through their last operand.
void lowerSecondResult(CallInst& call, const OpenClBuiltin& builtin) {
  SmallVector<Value*> operands(call.args());
  Value* destination = operands.back();
  if (destination->getType()->getPointerAddressSpace() == kPrivateSpace) return;
  Builder builder(&call);
  AllocaInst* result = createVariable(
      *call.getFunction(), typeNamed(builtin.parameters.back().type, call.getContext()), "second");
  operands.back() = result;
  const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
  const FunctionCallee callee = call.getModule()->getOrInsertFunction(
      (call.getCalledFunction()->getName() + ".private").str(),
      FunctionType::get(call.getType(), types, false));
  Value* first = builder.CreateCall(callee, operands);
  builder.CreateStore(load(builder, result), destination);
  replace(call, first);
}

void annotateAtomic(CallInst& call, const OpenClBuiltin& builtin, StringRef operation) {
  operation.consume_front("fetch_");
  operation.consume_back("_explicit");
  Type* type = typeNamed(builtin.parameters[0].type, call.getContext());
  if (!type || operation.starts_with("compare_exchange") || operation.starts_with("flag")) {
    throw Refusal("it depends on the result of " + builtin.name + ", which varies from run to run");
  }
  AccessKind kind = StringSwitch<AccessKind>(operation)
                        .Cases({"add", "sub", "inc", "dec"}, AccessKind::AtomicAdd)
                        .Case("min", AccessKind::AtomicMin)
                        .Case("max", AccessKind::AtomicMax)
                        .Case("and", AccessKind::AtomicAnd)
                        .Case("or", AccessKind::AtomicOr)
                        .Case("xor", AccessKind::AtomicXor)
                        .Default(AccessKind::AtomicOrderDependent);
  if (type->isFloatingPointTy()) kind = AccessKind::AtomicOrderDependent;
  const unsigned values = StringSwitch<unsigned>(operation)
                              .Cases({"inc", "dec", "load"}, 0)
                              .Case("cmpxchg", 2)
                              .Default(1);
  annotate({&call, kind, 0, 1, 1 + values, type->getScalarSizeInBits() / 8});
}

void lowerBuiltin(CallInst& call, const OpenClBuiltin& builtin) {
  StringRef name = builtin.name;
  Builder builder(&call);
  if (const auto primitive = idPrimitive(name)) {
    replace(call, emitId(builder, *primitive, call));
  } else if (name == "get_global_linear_id") {
    replace(call, emitGlobalLinearId(builder));
  } else if (name == "get_local_linear_id") {
    replace(call, builder.CreateZExt(emitLinearLocalId(builder), call.getType()));
  } else if (name == "barrier" || name == "work_group_barrier") {
    replace(call, emit(builder, Primitive::Barrier, {call.getArgOperand(0)}));
  } else if (name == "wait_group_events") {
    replace(call, emit(builder, Primitive::Barrier, kLocalAndGlobalFence));
  } else if (name == "async_work_group_copy" || name == "async_work_group_strided_copy") {
    lowerAsyncCopy(call, builtin);
  } else if (name == "prefetch") {
    call.eraseFromParent();
  } else if (name.starts_with("vload")) {
    annotate({&call, AccessKind::Read, 1});
  } else if (name.starts_with("vstore")) {
    lowerVectorStore(call, builtin);
  } else if (is_contained({"sincos", "fract", "modf", "frexp", "remquo", "lgamma_r"}, name)) {
    lowerSecondResult(call, builtin);
  } else if (name.starts_with("clock_read")) {
    throw Refusal("it reads a clock");
  } else if (name == "arm_get_core_id" ||
             (name.starts_with("intel_get_") && name.ends_with("_id"))) {
    throw Refusal("it reads the id of the unit that runs it, which differs between replicas");
  } else if (name.contains("sub_group") || name.starts_with("work_group_")) {
    markVarying(call);
  } else if (name != "atomic_work_item_fence" &&
             (name.consume_front("atomic_") || name.consume_front("atom_"))) {
    annotateAtomic(call, builtin, name);
  }
}

void lowerCall(CallInst& call) {
  const StringRef name = call.getCalledOperand()->getName();
  if (call.isInlineAsm()) {
    admitInlinePtx(call);
  } else if (const auto builtin = builtinOf(call)) {
    lowerBuiltin(call, *builtin);
  } else if (name == "printf") {
    markOutput(call);
  } else if (name == "__twofold_unit") {
    // Lets the placement tests see, from inside a kernel, where each cell was computed.
    Builder builder(&call);
    replace(call, emit(builder, Primitive::Unit));
  } else if (!name.starts_with("llvm.") && !isProductInSum(call) && !isHiddenOperand(call) &&
             name != "__translate_sampler_initializer") {
    throw Refusal("it calls " + name.str() + ", whose code Twofold cannot see");
  }
}

bool isEvent(const Type* type) {
  return type->isTargetExtTy() && type->getTargetExtName() == "spirv.Event";
}

// Lowered copies are done by the next barrier, so their events carry nothing.
void dropEvents(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (!isa<LoadInst, StoreInst>(instruction) || !isEvent(getLoadStoreType(&instruction)))
      continue;
    if (isa<LoadInst>(instruction)) {
      instruction.replaceAllUsesWith(Constant::getNullValue(instruction.getType()));
    }
    instruction.eraseFromParent();
  }
}

}  // namespace

void lowerOpenClBuiltins(Function& kernel) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(kernel)) {
    if (auto* call = dyn_cast<CallInst>(&instruction)) calls.push_back(call);
  }
  for (CallInst* call : calls) lowerCall(*call);
  dropEvents(kernel);
}

}  // namespace twofold::compiler
