// Floating-point instructions and conversions. They compute in double precision, which is wide
// enough to round each narrower result correctly. Approximate instructions are as exact as libm.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "cuda/fake_driver/interpreter/code.h"

namespace fake {
namespace {

using ptx::Instruction;
using ptx::Type;

/// How an instruction reads and writes numbers of one type.
class Format {
 public:
  Format(const Instruction& instruction, const Type& type)
      : brain_(type.name.starts_with("bf16")),
        bits_(type.name.ends_with("x2") ? 16 : type.bits),
        flushes_(instruction.has("ftz") && bits_ != 64),
        saturates_(instruction.has("sat")) {}

  static bool isKnown(const Type& type) {
    return type.name.starts_with('f') || type.name.starts_with("bf16");
  }

  double read(uint64_t slot) const {
    if (bits_ == 64) return std::bit_cast<double>(slot);
    if (bits_ == 32) return flushed(std::bit_cast<float>(static_cast<uint32_t>(slot)));
    if (brain_) return std::bit_cast<float>(static_cast<uint32_t>(slot << 16));
    return static_cast<double>(std::bit_cast<_Float16>(static_cast<uint16_t>(slot)));
  }

  template <class Real>
  uint64_t write(Real value) const {
    if (saturates_) value = value > 0 ? std::min<Real>(value, 1) : 0;
    if (bits_ == 64) return std::bit_cast<uint64_t>(static_cast<double>(value));
    if (std::isnan(value)) return lowBits(UINT64_MAX, bits_ - 1);
    const auto single = std::bit_cast<uint32_t>(flushed(static_cast<float>(value)));
    if (bits_ == 32) return single;
    if (brain_) return (single + 0x7FFF + (single >> 16 & 1)) >> 16;
    return std::bit_cast<uint16_t>(static_cast<_Float16>(static_cast<double>(value)));
  }

 private:
  float flushed(float value) const {
    return flushes_ && std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
  }

  bool brain_;
  uint32_t bits_;
  bool flushes_;
  bool saturates_;
};

/// Runs the operation in the instruction's rounding mode.
Operation rounded(const Instruction& instruction, const Operation& operation) {
  const int mode = instruction.has("rz") || instruction.has("rzi")   ? FE_TOWARDZERO
                   : instruction.has("rm") || instruction.has("rmi") ? FE_DOWNWARD
                   : instruction.has("rp") || instruction.has("rpi") ? FE_UPWARD
                                                                     : FE_TONEAREST;
  if (mode == FE_TONEAREST || !operation) return operation;
  if (instruction.types().front().name.starts_with("bf16")) return nullptr;
  return [=](uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    std::fesetround(mode);
    const uint64_t result = operation(a, b, c, d);
    std::fesetround(FE_TONEAREST);
    return result;
  };
}

/// -0 is less than +0, and a number wins over NaN.
double lesser(double x, double y) { return x == y && std::signbit(y) ? y : std::fmin(x, y); }

using Function = double (*)(double, double, double);
#define FAKE_FUNCTION(name, ...)                                                        \
  {name, [](double x, [[maybe_unused]] double y, [[maybe_unused]] double z) -> double { \
     return __VA_ARGS__;                                                                \
   }}

// clang-format off
constexpr std::pair<std::string_view, Function> kFunctions[] = {
    FAKE_FUNCTION("add", x + y),             FAKE_FUNCTION("sub", x - y),
    FAKE_FUNCTION("mul", x * y),             FAKE_FUNCTION("div", x / y),
    FAKE_FUNCTION("fma", std::fma(x, y, z)), FAKE_FUNCTION("mad", std::fma(x, y, z)),
    FAKE_FUNCTION("neg", -x),                FAKE_FUNCTION("abs", std::fabs(x)),
    FAKE_FUNCTION("min", lesser(x, y)),      FAKE_FUNCTION("max", -lesser(-x, -y)),
    FAKE_FUNCTION("rcp", 1 / x),             FAKE_FUNCTION("copysign", std::copysign(y, x)),
    FAKE_FUNCTION("sqrt", std::sqrt(x)),     FAKE_FUNCTION("rsqrt", 1 / std::sqrt(x)),
    FAKE_FUNCTION("sin", std::sin(x)),       FAKE_FUNCTION("cos", std::cos(x)),
    FAKE_FUNCTION("lg2", std::log2(x)),      FAKE_FUNCTION("ex2", std::exp2(x)),
    FAKE_FUNCTION("tanh", std::tanh(x))};
// clang-format on

Operation comparison(const Instruction& instruction, const Format& format) {
  const auto anyOf = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return instruction.has(name); });
  };
  const bool less = anyOf({"ne", "lt", "le", "neu", "ltu", "leu", "num"});
  const bool equal = anyOf({"eq", "le", "ge", "equ", "leu", "geu", "num"});
  const bool greater = anyOf({"ne", "gt", "ge", "neu", "gtu", "geu", "num"});
  const bool unordered = anyOf({"equ", "neu", "ltu", "leu", "gtu", "geu", "nan"});
  return FAKE_OPERATION(format.read(a) < format.read(b)    ? less
                        : format.read(a) > format.read(b)  ? greater
                        : format.read(a) == format.read(b) ? equal
                                                           : unordered);
}

Operation classification(const Instruction& instruction, const Format& format) {
  if (instruction.has("finite")) return FAKE_OPERATION(std::isfinite(format.read(a)));
  if (instruction.has("infinite")) return FAKE_OPERATION(std::isinf(format.read(a)));
  if (instruction.has("number")) return FAKE_OPERATION(!std::isnan(format.read(a)));
  if (instruction.has("notanumber")) return FAKE_OPERATION(std::isnan(format.read(a)));
  return nullptr;
}

Operation scalar(std::string_view name, const Type& type, const Format& format) {
  if (type.name == "f32" && (name == "fma" || name == "mad")) {
    const auto single = [format](uint64_t slot) { return static_cast<float>(format.read(slot)); };
    return FAKE_OPERATION(format.write(std::fma(single(a), single(b), single(c))));
  }
  for (const auto& entry : kFunctions) {
    if (entry.first != name) continue;
    const Function function = entry.second;
    return FAKE_OPERATION(format.write(function(format.read(a), format.read(b), format.read(c))));
  }
  return nullptr;
}

/// A long double holds every 64-bit integer.
long double integerIn(uint64_t slot, const Type& type) {
  if (type.kind == Type::Kind::Signed) return static_cast<int64_t>(extended(slot, type));
  return lowBits(slot, type.bits);
}

uint64_t saturated(long double value, const Type& type) {
  if (std::isnan(value)) return 0;
  if (type.kind != Type::Kind::Signed) {
    return static_cast<uint64_t>(std::clamp<long double>(value, 0, lowBits(UINT64_MAX, type.bits)));
  }
  const long double most = lowBits(UINT64_MAX, type.bits - 1);
  return static_cast<int64_t>(std::clamp(value, -most - 1, most));
}

Operation unroundedConversion(const Instruction& instruction, const Type& to, const Type& from) {
  const Format in(instruction, from);
  const Format out(instruction, to);
  if (from.kind != Type::Kind::Float) {
    if (to.kind == Type::Kind::Float) return FAKE_OPERATION(out.write(integerIn(a, from)));
    if (instruction.has("sat")) return FAKE_OPERATION(saturated(integerIn(a, from), to));
    return FAKE_OPERATION(extended(extended(a, from), to));
  }
  if (to.kind != Type::Kind::Float)
    return FAKE_OPERATION(saturated(std::nearbyint(in.read(a)), to));
  if (to.name.ends_with("x2")) {
    return FAKE_OPERATION(out.write(in.read(a)) << 16 | out.write(in.read(b)));
  }
  for (const char* integral : {"rni", "rzi", "rmi", "rpi"}) {
    if (instruction.has(integral)) return FAKE_OPERATION(out.write(std::nearbyint(in.read(a))));
  }
  return FAKE_OPERATION(out.write(in.read(a)));
}

}  // namespace

Operation floatOperation(const Instruction& instruction, std::string_view name) {
  const Type type = instruction.types().back();
  if (!Format::isKnown(type) || type.name == "f32x2") return nullptr;
  const Format format(instruction, type);
  const bool packed = type.name.ends_with("x2");
  if (name == "setp" && !packed) return comparison(instruction, format);
  if (name == "testp") return classification(instruction, format);
  Operation one = rounded(instruction, scalar(name, type, format));
  if (!one || !packed) return one;
  return FAKE_OPERATION(one(a >> 16, b >> 16, c >> 16, 0) << 16 | one(a, b, c, 0));
}

Operation conversion(const Instruction& instruction) {
  const std::vector<Type> types = instruction.types();
  const auto isKnown = [](const Type& type) {
    return type.kind != Type::Kind::Float || Format::isKnown(type);
  };
  if (instruction.has("pack") && types.size() == 3 && types[0].name == "u8") {
    const auto byte = [to = types[0], from = types[1]](uint64_t slot) {
      return saturated(integerIn(slot, from), to);
    };
    return FAKE_OPERATION(lowBits(c << 16 | byte(a) << 8 | byte(b), 32));
  }
  if (types.size() != 2 || !std::ranges::all_of(types, isKnown)) return nullptr;
  return rounded(instruction, unroundedConversion(instruction, types[0], types[1]));
}

}  // namespace fake
