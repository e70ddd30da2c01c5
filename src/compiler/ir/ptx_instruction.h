// A PTX instruction that passes through the compiler as text, in a call of inline assembly. In the
// text, #N stands for the call's Nth result and $N for its Nth operand. All are integers.
// <$1, $2> stands for a register of 128 bits that holds those halves.
#pragma once

#include <string>

#include "compiler/ir/primitives.h"
#include "ptx/syntax.h"

namespace twofold::compiler {

/// The space of a PTX kernel's own parameters.
inline constexpr unsigned kParameterSpace = 101;
/// Precedes the PTX name in that of a .global or .const variable.
inline constexpr llvm::StringLiteral kModuleVariablePrefix = "module.";
/// A kernel's attribute that says how many registers the assembler may give it.
inline constexpr llvm::StringLiteral kRegistersAttribute = "twofold-registers";

enum class PtxEffect : uint8_t {
  /// It may be copied, or removed if its results are unused.
  None,
  Ordered,
  /// Ordered, and each result shares its register with one of the last operands.
  InPlace,
};

llvm::CallInst* emitPtx(Builder& builder, llvm::StringRef text, llvm::ArrayRef<llvm::Type*> results,
                        llvm::ArrayRef<llvm::Value*> operands,
                        PtxEffect effect = PtxEffect::Ordered);
llvm::Value* emitResult(Builder& builder, llvm::CallInst& call, unsigned index);
llvm::SmallVector<llvm::Type*> resultTypesOf(const llvm::CallInst& call);
bool worksInPlace(const llvm::CallInst& call);

/// These are empty for any other value. The mnemonic is "ld.global.f32", and its opcode "ld".
llvm::StringRef ptxTextOf(const llvm::Value& value);
llvm::StringRef ptxMnemonicOf(const llvm::Value& value);
llvm::StringRef ptxOpcodeOf(const llvm::Value& value);
bool hasPtxModifier(const llvm::Value& value, llvm::StringRef modifier);
/// The space that an access goes to; for a copy, the one that it reads.
ptx::Space ptxSpaceOf(const llvm::Value& access);

/// The handle of such an instruction is the first operand of its call.
bool usesTextureOrSurface(llvm::StringRef opcode);
bool isClock(llvm::StringRef specialRegister);
/// Waits for the lanes that its last operand names.
bool isWarpOperation(const llvm::Value& value);
/// A block's barrier that Primitive::Barrier does not express: named, counted or reducing.
bool isSpecialBarrier(const llvm::Value& value);

struct SourcePlace {
  ptx::SourceLine line;
  llvm::StringRef path;

  /// "file:line", or nothing if unknown.
  std::string describe() const;
};

void setSourcePlace(llvm::Instruction& instruction, const SourcePlace& place);
SourcePlace sourcePlaceOf(const llvm::Instruction& instruction);

}  // namespace twofold::compiler
