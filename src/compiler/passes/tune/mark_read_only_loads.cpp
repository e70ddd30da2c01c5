#include "compiler/passes/tune/mark_read_only_loads.h"

#include <llvm/IR/InlineAsm.h>

#include "compiler/ir/ptx_instruction.h"

namespace twofold::compiler {
using namespace llvm;
namespace {

constexpr StringLiteral kLoad = "ld.global.";

// Nothing but a vector's length and the type may follow.
bool isPlain(StringRef mnemonic) {
  if (!mnemonic.consume_front(kLoad)) return false;
  if (!mnemonic.consume_front("v2.")) mnemonic.consume_front("v4.");
  return !mnemonic.contains('.');
}

}  // namespace

void markReadOnlyLoads(const PtxFacts& found) {
  if (found.manifest.writesThroughPointers) return;
  const auto isWritten = [&](unsigned source) {
    return found.manifest.arguments[found.argumentOf.at(source)].written;
  };
  for (const auto& [access, origin, isLogged] : found.accesses) {
    if (origin.unknown || isLogged || !isPlain(ptxMnemonicOf(*access.instruction)) ||
        any_of(origin.sources.set_bits(), isWritten)) {
      continue;
    }
    auto* call = cast<CallInst>(access.instruction);
    const auto* code = cast<InlineAsm>(call->getCalledOperand());
    const std::string text = (kLoad + "nc." + ptxTextOf(*call).drop_front(kLoad.size())).str();
    call->setCalledOperand(InlineAsm::get(code->getFunctionType(), text,
                                          code->getConstraintString(), code->hasSideEffects()));
  }
}

}  // namespace twofold::compiler
