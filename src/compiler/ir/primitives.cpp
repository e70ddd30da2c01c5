#include "compiler/ir/primitives.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kPrimitivePrefix = "twofold.";
constexpr StringLiteral kParameterPrefix = "twofold.parameter.";

struct Signature {
  StringLiteral name;
  unsigned resultBits;
  bool pure;
};

// In the order of the enumeration.
constexpr auto kSignatures = std::to_array<Signature>({
    {"local_id", 64, true},
    {"local_size", 64, true},
    {"group_id", 64, true},
    {"group_count", 64, true},
    {"global_id", 64, true},
    {"global_size", 64, true},
    {"global_offset", 64, true},
    {"barrier", 0, false},
    {"voting_barrier", 32, false},
    {"unit", 32, false},
    {"clock", 32, false},
    {"add_across_group", 0, false},
    {"dynamic_local_bytes", 32, true},
    {"pause", 0, false},
    {"prefetch", 0, false},
    {"lanes", 32, false},
    {"swap_with_neighbour", 32, false},
    {"rejoin", 0, false},
    {"replica", 32, true},
    {"original_group_id", 32, true},
    {"original_group_count", 32, true},
    {"original_address", 64, true},
    {"strand", 0, false},
    {"await", 64, false},
});

CallInst* emitCall(Builder& builder, const Twine& name, Type* result, ArrayRef<Value*> operands,
                   bool pure) {
  const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
  Module& module = *builder.GetInsertBlock()->getModule();
  auto* function = cast<Function>(
      module.getOrInsertFunction(name.str(), FunctionType::get(result, types, false)).getCallee());
  function->setDoesNotThrow();
  function->setWillReturn();
  if (pure) {
    function->setDoesNotAccessMemory();
  } else {
    function->setConvergent();
  }
  return builder.CreateCall(function, operands);
}

StringRef calleeName(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call && call->getCalledFunction() ? call->getCalledFunction()->getName() : "";
}

Type* parameterType(Builder& builder, Parameter kind, unsigned index) {
  switch (kind) {
    case Parameter::Control:
    case Parameter::Mail:
    case Parameter::Log:
    case Parameter::Trace:
    case Parameter::InjectionBlock:
    case Parameter::InjectionTable:
    case Parameter::Records: return builder.getPtrTy(kGlobalSpace);
    case Parameter::Twin: return builder.GetInsertBlock()->getParent()->getArg(index)->getType();
    case Parameter::WatchOffset:
    case Parameter::TraceBase:
    case Parameter::OffsetInRegion:
    case Parameter::RegionBytes:
    case Parameter::RangeBase:
    case Parameter::RangeBytes:
    case Parameter::HeapBase:
    case Parameter::HeapBytes: return builder.getInt64Ty();
    default: return builder.getInt32Ty();
  }
}

bool hasLockstep(const Target& target) {
  switch (target.architecture) {
    case Architecture::Nvidia: return target.generation >= 7;
    case Architecture::Amd:
    case Architecture::Intel: return true;
    case Architecture::Arm: return is_contained(target.extensions, "cl_khr_subgroup_shuffle");
    default: return false;
  }
}

}  // namespace

TargetTraits traitsOf(const Target& target) {
  return {
      .serialLanes = target.architecture == Architecture::X86,
      .votingBarrier = target.architecture == Architecture::Nvidia && target.generation >= 7,
      .addsAcrossWarp = target.architecture == Architecture::Nvidia && target.generation >= 8,
      .deviceFence = is_contained({Architecture::X86, Architecture::Nvidia}, target.architecture),
      .lockstep = hasLockstep(target)};
}

CallInst* emit(Builder& builder, Primitive primitive, ArrayRef<Value*> operands) {
  const Signature& signature = kSignatures.at(static_cast<size_t>(primitive));
  Type* result =
      signature.resultBits ? builder.getIntNTy(signature.resultBits) : builder.getVoidTy();
  CallInst* call =
      emitCall(builder, kPrimitivePrefix + signature.name, result, operands, signature.pure);
  if (signature.resultBits) call->setName(signature.name);
  return call;
}

CallInst* emit(Builder& builder, Primitive primitive, unsigned operand) {
  return emit(builder, primitive, {builder.getInt32(operand)});
}

std::optional<Primitive> primitiveOf(const Value& value) {
  StringRef name = calleeName(value);
  if (!name.consume_front(kPrimitivePrefix)) return std::nullopt;
  for (const auto [index, signature] : enumerate(kSignatures)) {
    if (signature.name == name) return static_cast<Primitive>(index);
  }
  return std::nullopt;
}

unsigned dimensionOf(const CallInst& id) {
  return static_cast<unsigned>(cast<ConstantInt>(id.getArgOperand(0))->getZExtValue());
}

SmallVector<CallInst*> callsOf(Function& kernel, Primitive primitive) {
  SmallVector<CallInst*> calls;
  const Function* callee = kernel.getParent()->getFunction(
      (kPrimitivePrefix + kSignatures.at(static_cast<size_t>(primitive)).name).str());
  if (!callee || callee->use_empty()) return calls;
  for (Instruction& instruction : instructions(kernel)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    if (call && call->getCalledOperand() == callee) calls.push_back(call);
  }
  return calls;
}

void replaceCalls(Function& kernel, Primitive primitive,
                  function_ref<Value*(Builder&, CallInst&)> replacement) {
  for (CallInst* call : callsOf(kernel, primitive)) {
    Builder builder(call);
    Value* value = replacement(builder, *call);
    if (!call->getType()->isVoidTy()) call->replaceAllUsesWith(value);
    call->eraseFromParent();
  }
}

Value* emitParameter(Builder& builder, Parameter kind, unsigned index) {
  return emitCall(builder,
                  kParameterPrefix + Twine(static_cast<unsigned>(kind)) + "." + Twine(index),
                  parameterType(builder, kind, index), {}, true);
}

std::optional<ExtraParameter> parameterOf(const Value& value) {
  StringRef name = calleeName(value);
  unsigned kind = 0;
  unsigned index = 0;
  if (!name.consume_front(kParameterPrefix) || name.consumeInteger(10, kind) ||
      !name.consume_front(".") || name.consumeInteger(10, index)) {
    return std::nullopt;
  }
  return ExtraParameter{static_cast<Parameter>(kind), index};
}

}  // namespace twofold::compiler
