#include "compiler/passes/prepare/flatten.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/refusal.h"
#include "support/text.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr size_t kMaxInstructions = 2'000'000;
constexpr unsigned kMaxCallDepth = 64;

void inlineEverything(Function& kernel) {
  std::vector<std::pair<CallBase*, unsigned>> pending;
  for (Instruction& instruction : instructions(kernel)) {
    if (auto* call = dyn_cast<CallBase>(&instruction)) pending.emplace_back(call, 0);
  }
  size_t size = kernel.getInstructionCount();
  while (!pending.empty()) {
    const auto [call, depth] = pending.back();
    pending.pop_back();
    if (call->isInlineAsm()) continue;
    const Function* callee = call->getCalledFunction();
    if (!callee) throw Refusal("it makes an indirect call");
    if (callee->isDeclaration()) continue;
    const std::string name = callee->getName().str();
    if (depth == kMaxCallDepth) throw Refusal(formatted("its calls to {} are recursive", name));
    size += callee->getInstructionCount();
    if (size > kMaxInstructions) {
      throw Refusal(formatted("it has more than {} instructions once inlined", kMaxInstructions));
    }
    InlineFunctionInfo inlined;
    if (!InlineFunction(*call, inlined, false, nullptr, /*InsertLifetime=*/false).isSuccess()) {
      throw Refusal(formatted("its call to {} cannot be inlined", name));
    }
    for (CallBase* inner : inlined.InlinedCallSites) pending.emplace_back(inner, depth + 1);
  }
}

// Promotion to registers forgets the variables; this keeps their names for the printed code.
void nameValuesAfterVariables(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    auto* store = dyn_cast<StoreInst>(&instruction);
    if (store && isa<AllocaInst>(store->getPointerOperand()) &&
        isa<Instruction>(store->getValueOperand())) {
      store->getValueOperand()->setName(store->getPointerOperand()->getName() + ".");
    }
  }
}

}  // namespace

void flatten(Function& kernel) {
  inlineEverything(kernel);
  nameValuesAfterVariables(kernel);
  for (Function& other : *kernel.getParent()) {
    if (&other != &kernel && !other.isDeclaration()) other.deleteBody();
  }
  kernel.removeFnAttr(Attribute::OptimizeNone);
}

// Clang puts a kernel's body in a function of its own, and inlining that would make a copy.
void shareValueParameters(Function& kernel) {
  for (Instruction& instruction : instructions(kernel)) {
    auto* call = dyn_cast<CallInst>(&instruction);
    Function* body = call ? call->getCalledFunction() : nullptr;
    if (!body) continue;
    for (const Use& argument : call->args()) {
      call->removeParamAttr(argument.getOperandNo(), Attribute::ByVal);
      body->removeParamAttr(argument.getOperandNo(), Attribute::ByVal);
    }
  }
}

}  // namespace twofold::compiler
