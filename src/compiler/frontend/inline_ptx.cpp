#include "compiler/frontend/inline_ptx.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Regex.h>

#include "compiler/ir/memory_access.h"
#include "compiler/refusal.h"

namespace twofold::compiler {
using namespace llvm;

void admitInlinePtx(CallInst& call) {
  // Without the carry flag, which links one statement to the next.
  static const Regex instruction(
      "^(abs|add|and|bfe|bfi|bfind|brev|clz|cos|cvt|div|dp2a|dp4a|ex2|fma|lg2|lop3|mad|mad24|max|"
      "min|mov|mul|mul24|neg|not|or|popc|prmt|rcp|rem|rsqrt|sad|shf|shfl|shl|shr|sin|sqrt|sub|tanh|"
      "xor)(\\.[a-z0-9]+)+[ \t]+\\$0([ \t]*,[ \t]*(\\$[0-9]+|-?[0-9][0-9a-fA-Fx]*|%laneid))+$");
  static const Regex registers("^=r(,[hrlfd])*$");
  const auto* assembly = cast<InlineAsm>(call.getCalledOperand());
  const StringRef text = assembly->getAsmString().trim(" \t\n;");
  if (!instruction.match(text) || text.contains(".cc") ||
      !registers.match(assembly->getConstraintString())) {
    throw Refusal("it has inline assembly other than a single PTX calculation or shuffle");
  }
  if (text.starts_with("shfl") || text.contains("%laneid")) markVarying(call);
}

}  // namespace twofold::compiler
