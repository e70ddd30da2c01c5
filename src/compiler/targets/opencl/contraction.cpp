#include "compiler/targets/opencl/contraction.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/passes/prepare/keep_products_in_sums.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

enum class Setting : uint8_t { Irrelevant, Default, Fused, Separate };

// Under ON, clang has made the choice: what it fused is an fmuladd, and the rest is as under OFF.
Setting settingOf(const Instruction& instruction) {
  if (isProductInSum(instruction)) return Setting::Default;
  const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  if (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::fmuladd) return Setting::Fused;
  if (!is_contained<unsigned>({Instruction::FMul, Instruction::FAdd, Instruction::FSub},
                              instruction.getOpcode()))
    return Setting::Irrelevant;
  return instruction.hasAllowContract() ? Setting::Default : Setting::Separate;
}

}  // namespace

Contraction::Contraction(const Function& kernel) {
  for (const Instruction& instruction : instructions(kernel)) {
    const Setting setting = settingOf(instruction);
    hasDefault_ |= setting == Setting::Default;
    hasFused_ |= setting == Setting::Fused;
    hasSeparate_ |= setting == Setting::Separate;
  }
}

const char* Contraction::ofKernel() const {
  if (hasDefault_) return nullptr;
  if (hasFused_) return "ON";
  return hasSeparate_ ? "OFF" : nullptr;
}

const char* Contraction::of(const Instruction& instruction) const {
  if (!hasDefault_) return nullptr;
  const Setting setting = settingOf(instruction);
  if (setting == Setting::Fused) return "ON";
  return setting == Setting::Separate ? "OFF" : nullptr;
}

}  // namespace twofold::compiler
