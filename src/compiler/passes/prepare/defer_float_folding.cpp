#include "compiler/passes/prepare/defer_float_folding.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/primitives.h"
#include "compiler/passes/prepare/keep_products_in_sums.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kPrefix = "twofold.hidden.";

bool rounds(const Instruction& instruction) {
  const bool isArithmetic =
      isa<BinaryOperator, IntrinsicInst, FPTruncInst, FPExtInst, FPToSIInst, FPToUIInst, FCmpInst>(
          instruction) ||
      isProductInSum(instruction);
  return isArithmetic && instruction.getOperand(0)->getType()->isFPOrFPVectorTy();
}

FunctionCallee hidingFunction(Module& module, Type* type) {
  std::string name = kPrefix.str();
  raw_string_ostream(name) << *type;
  FunctionCallee callee = module.getOrInsertFunction(name, type, type);
  auto* function = cast<Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return callee;
}

// Of a multiply-add, a front end would fold the product alone.
bool hasConstantSecondOperand(const User& operation) {
  if (operation.getNumOperands() < 2) return true;
  const Value* second = operation.getOperand(1);
  if (isHiddenOperand(*second)) second = cast<CallInst>(second)->getArgOperand(0);
  return isa<Constant>(second);
}

}  // namespace

void hideFloatOperands(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    if (!rounds(instruction)) continue;
    Value* operand = instruction.getOperand(0);
    Builder builder(&instruction);
    instruction.setOperand(
        0, builder.CreateCall(hidingFunction(*kernel.getParent(), operand->getType()), operand,
                              "constant"));
  }
}

void revealFloatOperands(Function& kernel) {
  for (Instruction& instruction : make_early_inc_range(instructions(kernel))) {
    if (!isHiddenOperand(instruction)) continue;
    Value* operand = instruction.getOperand(0);
    instruction.replaceUsesWithIf(operand, [&](const Use& use) {
      return !isa<Constant>(operand) || isa<UndefValue>(operand) ||
             !hasConstantSecondOperand(*use.getUser());
    });
    if (instruction.use_empty()) instruction.eraseFromParent();
  }
}

bool isHiddenOperand(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call && call->getCalledOperand()->getName().starts_with(kPrefix);
}

}  // namespace twofold::compiler
