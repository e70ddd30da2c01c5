// Integer, bit and predicate instructions, as the PTX ISA defines them.
#include <algorithm>
#include <bit>

#include "cuda/fake_driver/interpreter/code.h"

namespace fake {
namespace {

using ptx::Instruction;
using ptx::Type;
__extension__ using Wide = __int128;
__extension__ using WideBits = unsigned __int128;

/// The number that a slot holds.
Wide valueOf(uint64_t slot, const Type& type) {
  if (type.kind == Type::Kind::Signed) return static_cast<int64_t>(extended(slot, type));
  return lowBits(slot, type.bits);
}

uint64_t product(uint64_t a, uint64_t b, const Type& type, uint32_t shift) {
  return static_cast<WideBits>(valueOf(a, type)) * static_cast<WideBits>(valueOf(b, type)) >> shift;
}

uint64_t reversed(uint64_t value, uint32_t bits) {
  uint64_t result = 0;
  for (uint32_t bit = 0; bit < bits; ++bit) result = result << 1 | (value >> bit & 1);
  return result;
}

uint64_t extractField(uint64_t value, uint32_t start, uint32_t length, const Type& type) {
  if (length == 0) return 0;
  const auto field = static_cast<uint64_t>(valueOf(value, type) >> std::min(start, type.bits));
  return extended(field, {type.kind, std::min(length, 64U)});
}

uint64_t insertField(uint64_t field, uint64_t into, uint32_t start, uint32_t length) {
  if (start >= 64) return into;
  const uint64_t mask = lowBits(UINT64_MAX, length) << start;
  return (into & ~mask) | (field << start & mask);
}

uint64_t highestBit(Wide value, uint32_t bits, bool asShift) {
  const auto width = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value));
  if (width == 0) return UINT32_MAX;
  return asShift ? bits - width : width - 1;
}

uint64_t permute(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (uint32_t index = 0; index < 4; ++index, selectors >>= 4) {
    const uint64_t byte = bytes >> (selectors & 7) * 8 & 0xFF;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << index * 8;
  }
  return result;
}

uint64_t lookUp(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (uint32_t row = 0; row < 8; ++row) {
    if ((table >> row & 1) == 0) continue;
    result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

Operation comparison(const Instruction& instruction, const Type& type) {
  const auto anyOf = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return instruction.has(name); });
  };
  const bool less = anyOf({"ne", "lt", "le", "lo", "ls"});
  const bool equal = anyOf({"eq", "le", "ge", "ls", "hs"});
  const bool greater = anyOf({"ne", "gt", "ge", "hi", "hs"});
  return FAKE_OPERATION(valueOf(a, type) < valueOf(b, type)   ? less
                        : valueOf(a, type) > valueOf(b, type) ? greater
                                                              : equal);
}

Operation arithmetic(const Instruction& instruction, std::string_view name, const Type& type) {
  const auto number = [type](uint64_t slot) { return valueOf(slot, type); };
  const uint32_t shift = instruction.has("hi") ? type.bits : 0;
  if (instruction.has("sat")) {
    const int sign = name == "sub" ? -1 : 1;
    if (name != "add" && name != "sub") return nullptr;
    return FAKE_OPERATION(std::clamp<Wide>(number(a) + sign * number(b), INT32_MIN, INT32_MAX));
  }
  if (name == "add") return FAKE_OPERATION(a + b);
  if (name == "sub") return FAKE_OPERATION(a - b);
  if (name == "neg") return FAKE_OPERATION(-a);
  if (name == "abs") return FAKE_OPERATION(number(a) < 0 ? -a : a);
  // The c of mul is 0.
  if (name == "mul" || name == "mad") return FAKE_OPERATION(product(a, b, type, shift) + c);
  if (name == "mul24" || name == "mad24") {
    return FAKE_OPERATION(product(a, b, {type.kind, 24}, shift / 2) + c);
  }
  if (name == "div") return FAKE_OPERATION(number(b) == 0 ? -1 : number(a) / number(b));
  if (name == "rem") return FAKE_OPERATION(number(b) == 0 ? -1 : number(a) % number(b));
  if (name == "min") return FAKE_OPERATION(number(a) < number(b) ? a : b);
  if (name == "max") return FAKE_OPERATION(number(a) > number(b) ? a : b);
  if (name == "sad") return FAKE_OPERATION(c + (number(a) < number(b) ? b - a : a - b));
  if (name == "inc") return FAKE_OPERATION(number(a) >= number(b) ? 0 : a + 1);
  if (name == "dec") return FAKE_OPERATION(number(a) == 0 || number(a) > number(b) ? b : a - 1);
  if (name == "cas") return FAKE_OPERATION(number(a) == number(b) ? c : a);
  if (name == "exch") return FAKE_OPERATION(b);
  return name == "setp" ? comparison(instruction, type) : nullptr;
}

Operation bitwise(const Instruction& instruction, std::string_view name, const Type& type) {
  const uint32_t bits = type.bits;
  const bool clamps = instruction.has("clamp");
  const auto amount = [=](uint64_t slot) { return std::min<uint64_t>(lowBits(slot, 32), bits); };
  const auto count = [=](uint64_t slot) { return clamps ? amount(slot) : slot % 32; };
  const auto joined = [](uint64_t low, uint64_t high) { return high << 32 | lowBits(low, 32); };
  if (name == "and") return FAKE_OPERATION(a & b);
  if (name == "or") return FAKE_OPERATION(a | b);
  if (name == "xor") return FAKE_OPERATION(a ^ b);
  if (name == "not") return FAKE_OPERATION(~a);
  if (name == "cnot") return FAKE_OPERATION(lowBits(a, bits) == 0);
  if (name == "lop3") return FAKE_OPERATION(lookUp(a, b, c, d));
  if (name == "shl") return FAKE_OPERATION(WideBits{a} << amount(b));
  if (name == "shr") return FAKE_OPERATION(valueOf(a, type) >> amount(b));
  if (name == "shf" && instruction.has("l")) return FAKE_OPERATION(joined(a, b) << count(c) >> 32);
  if (name == "shf") return FAKE_OPERATION(joined(a, b) >> count(c));
  if (name == "prmt") return FAKE_OPERATION(permute(joined(a, b), c));
  if (name == "popc") return FAKE_OPERATION(std::popcount(lowBits(a, bits)));
  if (name == "clz") return FAKE_OPERATION(bits - std::bit_width(lowBits(a, bits)));
  if (name == "brev") return FAKE_OPERATION(reversed(a, bits));
  if (name == "bfe") return FAKE_OPERATION(extractField(a, b & 0xFF, c & 0xFF, type));
  if (name == "bfi") return FAKE_OPERATION(insertField(a, b, c & 0xFF, d & 0xFF));
  if (name == "bmsk") return FAKE_OPERATION(lowBits(UINT32_MAX, count(b)) << count(a));
  if (name == "szext") return FAKE_OPERATION(extractField(a, 0, count(b), type));
  if (name == "bfind") {
    const bool asShift = instruction.has("shiftamt");
    return FAKE_OPERATION(highestBit(valueOf(a, type), bits, asShift));
  }
  return nullptr;
}

}  // namespace

Operation integerOperation(const Instruction& instruction, std::string_view name) {
  const std::vector<Type> types = instruction.types();
  if (types.empty() || types.back().name.ends_with("x2")) return nullptr;
  Operation operation = arithmetic(instruction, name, types.back());
  return operation ? operation : bitwise(instruction, name, types.back());
}

Operation carryOperation(const Instruction& instruction, bool carryOut) {
  const Type type = instruction.types().back();
  const uint32_t shift = instruction.has("hi") ? type.bits : 0;
  const uint32_t wanted = carryOut ? type.bits : 0;
  const auto bits = [type](uint64_t slot) { return WideBits{lowBits(slot, type.bits)}; };
  if (instruction.opcode.starts_with("add")) {
    return FAKE_OPERATION((bits(a) + bits(b) + (d & 1)) >> wanted);
  }
  if (instruction.opcode.starts_with("sub")) {
    return FAKE_OPERATION((bits(a) - bits(b) - (d & 1)) >> wanted);
  }
  return FAKE_OPERATION((bits(product(a, b, type, shift)) + bits(c) + (d & 1)) >> wanted);
}

}  // namespace fake
