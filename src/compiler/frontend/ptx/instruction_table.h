// What the lifter must know about each PTX instruction that it passes through: which operands it
// writes, and what it does to memory and with other threads. Whatever is not listed is refused.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/memory_access.h"
#include "compiler/ir/ptx_instruction.h"
#include "ptx/syntax.h"

namespace twofold::compiler {

struct AccessRule {
  AccessKind kind = AccessKind::Read;
  unsigned addressOperand = 0;
  /// The operands that decide what is written. The last holds data.
  std::vector<unsigned> valueOperands;
  /// The width of each value that is data, where its register may be wider.
  unsigned valueBits = 0;
  /// 0 for a hint that moves no data.
  uint64_t bytes = 0;
};

struct InstructionRule {
  PtxEffect effect = PtxEffect::Ordered;
  bool writesFirstOperand = true;
  /// Its results may differ between threads whose operands are equal.
  bool varying = false;
  /// Its results are equal in all threads, whatever their operands.
  bool uniform = false;
  /// So many of the last operands are 32-bit values that passes look at, also if literal.
  unsigned visibleOperands = 0;
  /// Unset also for instructions that can reach shared memory only.
  std::optional<AccessRule> access;
};

/// Throws a Refusal, without a location, for an instruction that cannot be protected.
InstructionRule ruleFor(const ptx::Instruction& instruction);

/// Whether a special register differs between the threads of a block. Refuses one that differs
/// between replicas. Nothing, if there is none of that name. Does not cover clocks, or thread and
/// block ids.
std::optional<bool> specialRegisterVaries(std::string_view name);

/// Why a call to a function that the module does not define cannot be protected.
std::string whyNotCallable(const std::string& function);

}  // namespace twofold::compiler
