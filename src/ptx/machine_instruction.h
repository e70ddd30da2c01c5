// One instruction of machine code, from sm_70 on. NVIDIA does not document its fields, so the tests
// hold all that is read from them against nvcc's output for each generation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace twofold::ptx {

struct MachineInstruction {
  /// Up to 32 of them, within one of its halves.
  uint32_t bits(unsigned first, unsigned count) const {
    return (first < 64 ? low >> first : high >> (first - 64)) & ((uint64_t{1} << count) - 1);
  }
  bool bit(unsigned index) const { return bits(index, 1) != 0; }
  uint32_t opcode() const { return bits(0, 9); }
  bool isOneOf(std::initializer_list<uint32_t> opcodes) const {
    return std::ranges::count(opcodes, opcode()) != 0;
  }
  bool isWithin(uint32_t first, uint32_t last) const {
    return opcode() >= first && opcode() <= last;
  }

  uint64_t low;
  uint64_t high;
};

}  // namespace twofold::ptx
