// The part of ExpressionPrinter that prints calls.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/xxhash.h>

#include "compiler/frontend/opencl_builtin.h"
#include "compiler/ir/memory_access.h"
#include "compiler/ir/primitives.h"
#include "compiler/passes/prepare/defer_float_folding.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"
#include "compiler/targets/opencl/expressions.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

const char* functionFor(Primitive primitive) {
  switch (primitive) {
    case Primitive::LocalId: return "get_local_id";
    case Primitive::LocalSize: return "get_local_size";
    case Primitive::GroupId: return "get_group_id";
    case Primitive::GroupCount: return "get_num_groups";
    case Primitive::GlobalId: return "get_global_id";
    case Primitive::GlobalSize: return "get_global_size";
    case Primitive::GlobalOffset: return "get_global_offset";
    case Primitive::Barrier: return "barrier";
    case Primitive::VotingBarrier: return "twofold_voting_barrier";
    case Primitive::Unit: return "twofold_unit";
    case Primitive::Clock: return "twofold_clock";
    case Primitive::AddAcrossGroup: return "twofold_add_across_group";
    case Primitive::Pause: return "twofold_pause";
    case Primitive::Lanes: return "twofold_lanes";
    case Primitive::SwapWithNeighbour: return "twofold_swap_with_neighbour";
    case Primitive::Rejoin: return "twofold_rejoin";
    default: refuseToPrint("an unresolved placeholder");
  }
}

std::string stringLiteral(StringRef text) {
  std::string literal = "\"";
  for (const char character : text) {
    const bool plain = isPrint(character) && !StringRef("\"\\?").contains(character);
    literal += plain ? std::string(1, character)
                     : formatted("\\{:03o}", static_cast<unsigned char>(character));
  }
  return literal + "\"";
}

std::string nameFences(const std::string& flags) {
  if (flags == "1") return "CLK_LOCAL_MEM_FENCE";
  if (flags == "2") return "CLK_GLOBAL_MEM_FENCE";
  return flags == "3" ? "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE" : flags;
}

// From LLVM's spelling of operands to C's.
std::string assemblyTemplate(StringRef text) {
  std::string result;
  for (const char character : text) {
    if (character == '%') result += '%';
    result += character == '$' ? '%' : character;
  }
  return stringLiteral(result);
}

char ptxConstraint(Type* type) {
  if (type->isFloatTy()) return 'f';
  if (type->isDoubleTy()) return 'd';
  const uint64_t bits = type->getPrimitiveSizeInBits();
  if (bits <= 16) return 'h';
  return bits == 32 ? 'r' : 'l';
}

std::string callText(StringRef name, const std::vector<std::string>& operands) {
  return formatted("{}({})", name.str(), join(operands, ", "));
}

}  // namespace

Expression ExpressionPrinter::call(const CallInst& call) {
  if (isa<IntrinsicInst>(call)) return intrinsic(call);
  if (call.isInlineAsm()) return assembly(call);
  if (isHiddenOperand(call)) return valueOf(call.getArgOperand(0));
  if (isProductInSum(call)) return binary(*cast<Operator>(&call), "*", Sign::Signed);
  std::vector<std::string> operands;
  if (const auto primitive = primitiveOf(call)) {
    for (const Value* operand : call.args()) {
      const bool isPointer = operand->getType()->isPointerTy();
      operands.push_back(
          (isPointer ? valueAs(operand, pointerType(kGlobalSpace, "uint")) : valueOf(operand))
              .text);
    }
    if (primitive == Primitive::Barrier) operands[0] = nameFences(operands[0]);
    return {callText(functionFor(*primitive), operands),
            call.getType()->isVoidTy() ? "void" : cType(call.getType(), Sign::Unsigned)};
  }
  if (isOutput(call)) {
    for (const Value* operand : call.args()) {
      StringRef text;
      const bool isText = operand->getType()->isPointerTy() && getConstantStringInfo(operand, text);
      operands.push_back(isText ? stringLiteral(text) : valueOf(operand).text);
    }
    return {callText("printf", operands), "int"};
  }
  if (call.getCalledOperand()->getName() == "__translate_sampler_initializer") {
    const std::string bits = valueOf(call.getArgOperand(0)).text;
    declarations_->insert(formatted("__constant sampler_t twofold_sampler{0} = {0};", bits));
    return {"twofold_sampler" + bits, "sampler_t"};
  }
  return builtin(call);
}

Expression ExpressionPrinter::intrinsic(const CallInst& call) {
  const auto operand = [&](unsigned index) { return valueOf(call.getArgOperand(index)); };
  const auto function = [&](const char* name, Sign sign, unsigned count) -> Expression {
    std::vector<std::string> operands;
    operands.reserve(count);
    for (unsigned index = 0; index < count; ++index) {
      operands.push_back(valueAs(call.getArgOperand(index), sign).text);
    }
    return {callText(name, operands), cType(call.getType(), sign)};
  };
  switch (call.getIntrinsicID()) {
    case Intrinsic::fmuladd:
      // In one expression, so that the driver may contract it as it would in the source.
      return {formatted("{} * {} + {}", operand(0).operand(), operand(1).operand(),
                        operand(2).operand()),
              cType(call.getType()), true};
    case Intrinsic::expect: return operand(0);
    case Intrinsic::fabs: return function("fabs", Sign::Signed, 1);
    case Intrinsic::sqrt: return function("sqrt", Sign::Signed, 1);
    case Intrinsic::fma: return function("fma", Sign::Signed, 3);
    case Intrinsic::ctpop: return function("popcount", Sign::Unsigned, 1);
    case Intrinsic::ctlz: return function("clz", Sign::Unsigned, 1);
    case Intrinsic::smin: return function("min", Sign::Signed, 2);
    case Intrinsic::smax: return function("max", Sign::Signed, 2);
    case Intrinsic::umin: return function("min", Sign::Unsigned, 2);
    case Intrinsic::umax: return function("max", Sign::Unsigned, 2);
    default: refuseToPrint(call.getCalledOperand()->getName().str());
  }
}

// An asm statement is no expression, so it gets a function.
Expression ExpressionPrinter::assembly(const CallInst& call) {
  const auto* code = cast<InlineAsm>(call.getCalledOperand());
  std::vector<std::string> operands;
  std::vector<std::string> parameters;
  std::vector<std::string> inputs;
  for (const auto [index, operand] : enumerate(call.args())) {
    operands.push_back(valueAs(operand, Sign::Signed).text);
    parameters.push_back(formatted("{} in{}", cType(operand->getType()), index));
    inputs.push_back(formatted("\"{}\"(in{})", ptxConstraint(operand->getType()), index));
  }
  const std::string type = cType(call.getType());
  const std::string definition =
      formatted("({}) {{\n  {} out;\n  __asm__ {}({} : \"={}\"(out) : {});\n  return out;\n}}",
                parameters.empty() ? "void" : join(parameters, ", "), type,
                code->hasSideEffects() ? "volatile" : "", assemblyTemplate(code->getAsmString()),
                ptxConstraint(call.getType()), join(inputs, ", "));
  const std::string name = formatted("twofold_asm{:x}", xxh3_64bits(definition));
  declarations_->insert(formatted("static inline {} {}{}", type, name, definition));
  return {callText(name, operands), type};
}

Expression ExpressionPrinter::builtin(const CallInst& call) {
  const std::optional<OpenClBuiltin> builtin = builtinOf(call);
  if (!builtin) refuseToPrint("a call to " + call.getCalledOperand()->getName().str());
  std::vector<std::string> operands;
  for (const auto [operand, parameter] : zip(call.args(), builtin->parameters)) {
    Type* type = operand->getType();
    if (type->isTargetExtTy()) {
      operands.push_back(valueOf(operand).text);
    } else if (parameter.pointer) {
      operands.push_back(
          valueAs(operand, pointerType(type->getPointerAddressSpace(), parameter.type)).text);
    } else {
      operands.push_back(valueAs(operand, parameter.type).text);
    }
  }
  const std::string text = callText(builtin->name, operands);
  Type* result = call.getType();
  if (result->isVoidTy()) return {text, "void"};
  // The mangled name does not give the sign of the result.
  if (result->isIntOrIntVectorTy()) return reinterpret({text, "unknown"}, cType(result));
  return {text, cType(result)};
}

}  // namespace twofold::compiler
