#include "compiler/passes/prepare/keep_products_in_sums.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "compiler/ir/primitives.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kPrefix = "twofold.product.";

bool goesIntoSum(const Instruction& value) {
  if (!value.hasOneUse()) return false;
  const unsigned use = value.user_back()->getOpcode();
  if (use == Instruction::FNeg) return goesIntoSum(*value.user_back());
  return use == Instruction::FAdd || use == Instruction::FSub;
}

SmallVector<Instruction*> productsInSums(Function& function) {
  SmallVector<Instruction*> products;
  for (Instruction& instruction : instructions(function)) {
    if (instruction.getOpcode() == Instruction::FMul && instruction.hasAllowContract() &&
        goesIntoSum(instruction)) {
      products.push_back(&instruction);
    }
  }
  return products;
}

FunctionCallee productFunction(Module& module, Type* type) {
  std::string name = kPrefix.str();
  raw_string_ostream(name) << *type;
  FunctionCallee callee =
      module.getOrInsertFunction(name, type, type, type, Type::getInt32Ty(module.getContext()));
  auto* function = cast<Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return callee;
}

}  // namespace

void keepProductsInSums(Function& function) {
  for (Instruction* product : productsInSums(function)) {
    // The other term may hold a call, and with it control flow once that is inlined.
    Instruction* user = product->user_back();
    if (user->getOpcode() == Instruction::FNeg) user->moveBefore(user->user_back()->getIterator());
    Builder builder(user);
    CallInst* call =
        builder.CreateCall(productFunction(*function.getParent(), product->getType()),
                           {product->getOperand(0), product->getOperand(1), builder.getInt32(0)});
    product->replaceAllUsesWith(call);
    product->eraseFromParent();
  }
}

void numberProductsInSums(Function& kernel) {
  Builder builder(kernel.getContext());
  uint32_t number = 0;
  for (Instruction& instruction : instructions(kernel)) {
    if (isProductInSum(instruction)) instruction.setOperand(2, builder.getInt32(number++));
  }
}

bool isProductInSum(const Value& value) {
  const auto* call = dyn_cast<CallInst>(&value);
  return call && call->getCalledOperand()->getName().starts_with(kPrefix);
}

}  // namespace twofold::compiler
