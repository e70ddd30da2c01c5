// PTX as the interpreter runs it: each instruction is a few steps over numbered 64-bit slots.
// Whoever reads a slot ignores the bits beyond its own type.
#pragma once

#include <functional>

#include "cuda/fake_driver/interpreter/launch.h"

namespace fake {

// Generic addresses of these spaces lie above all host addresses. Addresses in parameter space
// are local ones, except that the kernel's arguments start at kArgumentsStart.
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
inline constexpr uint64_t kSharedWindow = uint64_t{1} << 56;
inline constexpr uint64_t kLocalWindow = kSharedWindow + kWindowBytes;
inline constexpr uint64_t kParameterWindow = kLocalWindow + kWindowBytes;
inline constexpr uint64_t kArgumentsStart = 1 << 30;
inline constexpr uint64_t kDynamicSharedAlignment = 1024;

struct Thread;
using Slot = uint32_t;
using Operation = std::function<uint64_t(uint64_t a, uint64_t b, uint64_t c, uint64_t d)>;
using Query = std::function<uint64_t(const Thread&)>;

/// What one lane sees of a warp-level operation.
struct WarpView {
  uint32_t lane;
  uint32_t members;
  const std::array<uint64_t, kWarpSize>& values;
  uint64_t b;
  uint64_t c;
};
using Collective = std::function<std::pair<uint64_t, bool>(const WarpView&)>;

enum class Action : uint8_t {
  Compute,     ///< out[0] = operation(in...)
  Ask,         ///< out[0] = query(thread)
  Load,        ///< out... = [in[0] + offset]
  Store,       ///< [in[0] + offset] = in[1]...
  Atomic,      ///< out[0] = [in[0] + offset], which becomes operation(out[0], in[1], in[2])
  JumpIf,      ///< to `offset`, if in[0]
  JumpUnless,  ///< to `offset`, unless in[0]
  Call,        ///< in[0], with the parameters at in[1]... and the results at out...
  Return,
  Allocate,  ///< out[0] = the address of in[0] more bytes on the stack
  CutStack,  ///< to in[0] bytes
  Exit,
  Barrier,  ///< Number in[0], for in[1] threads. out[0] = operation(votes for in[2], voters)
  Arrive,   ///< At barrier in[0], without waiting.
  Warp,     ///< out... = collective(in[0], in[1], in[2]) among the lanes in[3]
  ActiveMask,
  Sleep,  ///< Until the other blocks have had a turn.
  Trap,
  Unsupported
};

struct Step {
  Action action;
  std::vector<Slot> out;
  std::vector<Slot> in;
  int64_t offset = 0;
  Operation operation;
  Query query;
  Collective collective;
  ptx::Space space = ptx::Space::Generic;
  ptx::Type type;
  /// Cuts an address to the width of its register.
  uint64_t addressMask = UINT64_MAX;
  const ptx::Instruction* instruction = nullptr;
  bool isVolatile = false;
};

struct Routine {
  const ptx::Function* syntax;
  std::vector<Step> steps;
  /// Constants, and noise for registers.
  std::vector<uint64_t> initialSlots;
  /// Places in its frame of local memory.
  std::vector<Extent> parameters;
  std::vector<Extent> results;
  uint64_t frameBytes = 0;
};

Kernel decodeKernel(const Program& program, const ptx::Function& function);

// Each gives nothing for an instruction or a register that it does not know.
Operation integerOperation(const ptx::Instruction& instruction, std::string_view name);
Operation floatOperation(const ptx::Instruction& instruction, std::string_view name);
Operation conversion(const ptx::Instruction& instruction);
Collective collective(const ptx::Instruction& instruction);
Query specialRegister(const ptx::Operand& operand);

/// The carry of add.cc and its kin if `carryOut`, and else their result. The carry comes in as d.
Operation carryOperation(const ptx::Instruction& instruction, bool carryOut);

inline uint64_t lowBits(uint64_t value, uint64_t bits) {
  return bits >= 64 ? value : value & ((uint64_t{1} << bits) - 1);
}

/// Widens to 64 bits, with the sign if the type has one.
inline uint64_t extended(uint64_t value, const ptx::Type& type) {
  if (type.kind != ptx::Type::Kind::Signed) return lowBits(value, type.bits);
  return static_cast<int64_t>(value << (64 - type.bits)) >> (64 - type.bits);
}

inline uint64_t alignedUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Appends a variable to a space of `size` bytes.
inline Extent place(const ptx::Variable& variable, uint64_t& size) {
  const Extent extent{alignedUp(size, variable.alignment), variable.bytes()};
  size = extent.start + extent.bytes;
  return extent;
}

/// An Operation from an expression in a, b, c and d.
#define FAKE_OPERATION(...)                                               \
  Operation([=]([[maybe_unused]] uint64_t a, [[maybe_unused]] uint64_t b, \
                [[maybe_unused]] uint64_t c,                              \
                [[maybe_unused]] uint64_t d) -> uint64_t { return __VA_ARGS__; })

}  // namespace fake
