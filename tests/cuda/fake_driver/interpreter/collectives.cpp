// What the lanes of a warp compute together.
#include <bit>

#include "cuda/fake_driver/interpreter/code.h"

namespace fake {
namespace {

using Result = std::pair<uint64_t, bool>;

uint32_t membersWith(const WarpView& warp, uint64_t value, uint32_t bits) {
  uint32_t lanes = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    if (lowBits(warp.values[lane] ^ value, bits) == 0) lanes |= 1U << lane;
  }
  return lanes & warp.members;
}

Collective shuffle(const ptx::Instruction& instruction) {
  const bool up = instruction.has("up");
  const bool down = instruction.has("down");
  const bool butterfly = instruction.has("bfly");
  return [=](const WarpView& warp) {
    const auto lane = static_cast<int>(warp.lane);
    const auto operand = static_cast<int>(warp.b & 31);
    const auto segment = static_cast<int>(warp.c >> 8 & 31);
    const int limit = (lane & segment) | (static_cast<int>(warp.c & 31) & ~segment);
    const int source = up          ? lane - operand
                       : down      ? lane + operand
                       : butterfly ? lane ^ operand
                                   : (lane & segment) | (operand & ~segment);
    const bool inRange = up ? source >= limit : source <= limit;
    return Result(warp.values[inRange ? source : lane], inRange);
  };
}

Collective vote(const ptx::Instruction& instruction) {
  const bool ballot = instruction.has("ballot");
  const bool passesIfNone = instruction.has("uni");
  const bool passesIfSome = instruction.has("any");
  return [=](const WarpView& warp) {
    const uint32_t ayes = membersWith(warp, 1, 1);
    const bool passes = ayes == warp.members || (ayes == 0 ? passesIfNone : passesIfSome);
    return Result(ballot ? ayes : passes, false);
  };
}

Collective match(const ptx::Instruction& instruction) {
  const uint32_t bits = instruction.has("b64") ? 64 : 32;
  const bool any = instruction.has("any");
  return [=](const WarpView& warp) {
    const uint32_t alike = membersWith(warp, warp.values[warp.lane], bits);
    return Result(any || alike == warp.members ? alike : 0, alike == warp.members);
  };
}

Collective reduce(const ptx::Instruction& instruction) {
  if (instruction.modifiers.size() != 3 || instruction.has("f32")) return nullptr;
  const Operation combine = integerOperation(instruction, instruction.modifiers[1]);
  if (!combine) return nullptr;
  return [=](const WarpView& warp) {
    uint64_t total = warp.values[std::countr_zero(warp.members)];
    for (uint32_t rest = warp.members; (rest &= rest - 1) != 0;) {
      total = combine(total, warp.values[std::countr_zero(rest)], 0, 0);
    }
    return Result(total, false);
  };
}

}  // namespace

Collective collective(const ptx::Instruction& instruction) {
  if (!instruction.has("sync")) return nullptr;
  if (instruction.opcode == "shfl") return shuffle(instruction);
  if (instruction.opcode == "vote") return vote(instruction);
  if (instruction.opcode == "match") return match(instruction);
  if (instruction.opcode == "redux") return reduce(instruction);
  if (instruction.has("warp")) return [](const WarpView&) { return Result(); };
  return nullptr;
}

}  // namespace fake
