#include "compiler/ir/ptx_instruction.h"

#include <llvm/IR/InlineAsm.h>

#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kInPlace = "twofold-in-place";
constexpr StringLiteral kSourcePlace = "twofold.source";

}  // namespace

CallInst* emitPtx(Builder& builder, StringRef text, ArrayRef<Type*> results,
                  ArrayRef<Value*> operands, PtxEffect effect) {
  Type* result = builder.getVoidTy();
  if (!results.empty()) {
    result = results.size() == 1 ? results[0] : StructType::get(builder.getContext(), results);
  }
  std::string constraints;
  for (size_t index = 0; index < results.size() + operands.size(); ++index) {
    constraints.append(index == 0 ? "" : ",").append(index < results.size() ? "=r" : "r");
  }
  const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
  CallInst* call = builder.CreateCall(InlineAsm::get(FunctionType::get(result, types, false), text,
                                                     constraints, effect != PtxEffect::None),
                                      operands);
  if (effect == PtxEffect::None) {
    call->setDoesNotThrow();
    call->setDoesNotAccessMemory();
    call->addFnAttr(Attribute::WillReturn);
  } else if (effect == PtxEffect::InPlace) {
    call->addFnAttr(Attribute::get(call->getContext(), kInPlace));
  }
  return call;
}

Value* emitResult(Builder& builder, CallInst& call, unsigned index) {
  return call.getType()->isStructTy() ? builder.CreateExtractValue(&call, index) : &call;
}

SmallVector<Type*> resultTypesOf(const CallInst& call) {
  if (call.getType()->isVoidTy()) return {};
  if (call.getType()->isStructTy()) return SmallVector<Type*>(call.getType()->subtypes());
  return {call.getType()};
}

bool worksInPlace(const CallInst& call) { return call.hasFnAttr(kInPlace); }

StringRef ptxTextOf(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  if (!call || !call->isInlineAsm()) return {};
  return cast<InlineAsm>(call->getCalledOperand())->getAsmString();
}

StringRef ptxMnemonicOf(const Value& value) { return ptxTextOf(value).split(' ').first; }
StringRef ptxOpcodeOf(const Value& value) { return ptxMnemonicOf(value).split('.').first; }

bool hasPtxModifier(const Value& value, StringRef modifier) {
  for (StringRef rest = ptxMnemonicOf(value).split('.').second; !rest.empty();) {
    const auto [first, others] = rest.split('.');
    if (first.split("::").first == modifier) return true;
    rest = others;
  }
  return false;
}

ptx::Space ptxSpaceOf(const Value& access) {
  for (const char* name : {"global", "shared", "local", "param", "const"}) {
    if (hasPtxModifier(access, name)) return *ptx::spaceNamed(name);
  }
  return ptx::Space::Generic;
}

bool usesTextureOrSurface(StringRef opcode) {
  return is_contained({"tex", "tld4", "txq", "suld", "suq", "sust"}, opcode);
}

bool isClock(StringRef specialRegister) {
  return is_contained(
      {"%clock", "%clock_hi", "%clock64", "%globaltimer", "%globaltimer_lo", "%globaltimer_hi"},
      specialRegister);
}

bool isWarpOperation(const Value& value) {
  const StringRef opcode = ptxOpcodeOf(value);
  if (opcode == "bar") return hasPtxModifier(value, "warp");
  return is_contained({"shfl", "vote", "match", "redux", "elect"}, opcode);
}

bool isSpecialBarrier(const Value& value) {
  return is_contained({"bar", "barrier"}, ptxOpcodeOf(value)) && !isWarpOperation(value);
}

std::string SourcePlace::describe() const {
  return line.line == 0 || path.empty() ? "" : formatted("{}:{}", path.str(), line.line);
}

void setSourcePlace(Instruction& instruction, const SourcePlace& place) {
  if (place.describe().empty()) return;
  LLVMContext& context = instruction.getContext();
  const auto number = [&](uint32_t value) {
    return ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), value));
  };
  instruction.setMetadata(
      kSourcePlace,
      MDNode::get(context, {number(place.line.file), number(place.line.line),
                            number(place.line.column), MDString::get(context, place.path)}));
}

SourcePlace sourcePlaceOf(const Instruction& instruction) {
  const MDNode* node = instruction.getMetadata(kSourcePlace);
  if (!node) return {};
  const auto number = [&](unsigned index) {
    return static_cast<uint32_t>(
        mdconst::extract<ConstantInt>(node->getOperand(index))->getZExtValue());
  };
  return {{number(0), number(1), number(2)}, cast<MDString>(node->getOperand(3))->getString()};
}

}  // namespace twofold::compiler
