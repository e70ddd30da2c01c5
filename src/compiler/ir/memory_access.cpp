#include "compiler/ir/memory_access.h"

#include <llvm/IR/Module.h>

namespace twofold::compiler {
using namespace llvm;
namespace {

// Attributes rather than metadata: LLVM's passes may drop metadata that they do not know.
constexpr StringLiteral kAccess = "twofold-access";
constexpr StringLiteral kOutput = "twofold-output";
constexpr StringLiteral kUniform = "twofold-uniform";
constexpr StringLiteral kVarying = "twofold-varying";

void setAttribute(CallInst& call, StringRef name, StringRef value = "") {
  call.addFnAttr(Attribute::get(call.getContext(), name, value));
}

bool hasAttribute(const Instruction& instruction, StringRef name) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call && call->hasFnAttr(name);
}

}  // namespace

void annotate(const MemoryAccess& access) {
  setAttribute(*cast<CallInst>(access.instruction), kAccess,
               (Twine(static_cast<unsigned>(access.kind)) + " " + Twine(access.pointerOperand) +
                " " + Twine(access.firstValueOperand) + " " + Twine(access.endValueOperand) + " " +
                Twine(access.bytes) + " " + Twine(access.displacement))
                   .str());
}

void removeAnnotation(CallInst& call) { call.removeFnAttr(kAccess); }

std::optional<MemoryAccess> memoryAccessOf(Instruction& instruction) {
  if (isa<LoadInst, StoreInst>(instruction)) {
    const uint64_t bytes =
        instruction.getDataLayout().getTypeStoreSize(getLoadStoreType(&instruction));
    return isa<LoadInst>(instruction)
               ? MemoryAccess{&instruction, AccessKind::Read, 0, 0, 0, bytes}
               : MemoryAccess{&instruction, AccessKind::Write, 1, 0, 1, bytes};
  }
  if (!hasAttribute(instruction, kAccess)) return std::nullopt;
  StringRef text = cast<CallInst>(instruction).getFnAttr(kAccess).getValueAsString();
  const auto next = [&text] {
    unsigned number = 0;
    text = text.ltrim();
    text.consumeInteger(10, number);
    return number;
  };
  MemoryAccess access{&instruction, static_cast<AccessKind>(next()), next(), next(), next(),
                      next()};
  text.ltrim().getAsInteger(10, access.displacement);
  return access;
}

void markOutput(CallInst& call) { setAttribute(call, kOutput); }
bool isOutput(const Instruction& instruction) { return hasAttribute(instruction, kOutput); }

void markVarying(CallInst& call) { setAttribute(call, kVarying); }
bool isVarying(const Instruction& instruction) { return hasAttribute(instruction, kVarying); }

void markUniform(CallInst& call) { setAttribute(call, kUniform); }
bool isUniform(const Instruction& instruction) { return hasAttribute(instruction, kUniform); }

}  // namespace twofold::compiler
