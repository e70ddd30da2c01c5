// The arithmetic of the screen's work, as both OpenCL C and C++, so that the host knows the
// answers.
#ifndef TWOFOLD_SCREEN_STEPS_H
#define TWOFOLD_SCREEN_STEPS_H

#ifdef __cplusplus
#include <bit>
#include <cmath>
#include <cstdint>

#define TWOFOLD_STEP inline
#define TWOFOLD_BITS_AS(type, value) std::bit_cast<type>(value)
namespace twofold::screen {
using std::fma;
using uint = uint32_t;
using ulong = uint64_t;
#else
#define TWOFOLD_STEP static inline
#define TWOFOLD_BITS_AS(type, value) as_##type(value)
// A macro only where clang compiles this to PTX, with no library.
#ifdef twofold_unit
#define fma __builtin_elementwise_fma
#endif
#endif

// NOLINTBEGIN(performance-enum-size): OpenCL C has no underlying types

/// What each group writes. Units are counted from 1, so that a group that never ran shows.
enum { kFirstUnitWord, kLastUnitWord, kDigestLowWord, kDigestHighWord, kRecordWords };
/// 32 KiB, which every OpenCL device has.
enum { kSharedWords = 8192 };

// NOLINTEND(performance-enum-size)

/// Nonlinear, so that equal errors in two work-items do not cancel in the group's sum.
TWOFOLD_STEP ulong scramble(ulong value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9UL;
  value = (value ^ value >> 27) * 0x94D049BB133111EBUL;
  return value ^ value >> 31;
}

TWOFOLD_STEP ulong firstState(ulong seed, uint item) { return scramble(seed + item); }

/// Each result feeds all later operands, so one wrong bit spoils the final state.
TWOFOLD_STEP ulong absorb(ulong state, ulong result) {
  return ((state << 23 | state >> 41) ^ result) * 0x9E3779B97F4A7C15UL + 1;
}

TWOFOLD_STEP ulong joinWords(uint high, uint low) { return (ulong)high << 32 | low; }

TWOFOLD_STEP uint operandWord(ulong state, uint index) {
  return (uint)(state >> 32) * (0x85EBCA6BU + 0x3C6EF372U * index) + (uint)(state >> index);
}

TWOFOLD_STEP ulong integerStep(ulong state) {
  const uint a = (uint)(state >> 32);
  const uint b = (uint)state;
  const uint shifted = (a << (b >> 27)) + (b >> (a >> 27));
  const uint chosen = a < b ? (a & ~shifted) : (b | shifted);
  return absorb(state, (ulong)a * b + joinWords(shifted, chosen - a));
}

// Divisors are odd, so never 0, and of every length.
TWOFOLD_STEP ulong divisionStep(ulong state) {
  const uint a = operandWord(state, 0);
  const uint b = operandWord(state, 1) >> (a & 31) | 1;
  const ulong wide = joinWords(operandWord(state, 2), a) >> (b >> 1 & 63) | 1;
  return absorb(absorb(state, joinWords(a / b, a % b)), state / wide);
}

// Operands lie between 2^-15 and 2^17, so no result is denormal, which a device may flush. No
// product feeds a sum, which a compiler may fuse. So IEEE 754 fixes every bit.
TWOFOLD_STEP float floatOperand(ulong state, uint index) {
  return TWOFOLD_BITS_AS(float, (operandWord(state, index) & 0x8FFFFFFFU) + 0x38000000U);
}

TWOFOLD_STEP ulong floatStep(ulong state) {
  const float a = floatOperand(state, 0);
  const float b = floatOperand(state, 1);
  const float c = floatOperand(state, 2);
  state = absorb(state, TWOFOLD_BITS_AS(uint, fma(a, b, c)));
  return absorb(state, joinWords(TWOFOLD_BITS_AS(uint, a * c), TWOFOLD_BITS_AS(uint, b + c)));
}

#if defined(__cplusplus) || defined(cl_khr_fp64)
TWOFOLD_STEP double doubleOperand(ulong state, uint index) {
  const ulong bits = joinWords(operandWord(state, 2 * index), operandWord(state, 2 * index + 1));
  return TWOFOLD_BITS_AS(double, (bits & 0x81FFFFFFFFFFFFFFUL) + 0x3F00000000000000UL);
}

TWOFOLD_STEP ulong doubleStep(ulong state) {
  const double a = doubleOperand(state, 0);
  const double b = doubleOperand(state, 1);
  const double c = doubleOperand(state, 2);
  state = absorb(state, TWOFOLD_BITS_AS(ulong, fma(a, b, c)));
  state = absorb(state, TWOFOLD_BITS_AS(ulong, a * c));
  return absorb(state, TWOFOLD_BITS_AS(ulong, b + c));
}
#endif

/// What a cell of device memory holds in a round. No two hold the same, so a wrong address shows.
TWOFOLD_STEP ulong cellPattern(ulong seed, uint cell) { return scramble(seed + cell); }

/// Where the writer of `word` reads. The stride is odd, so every word is read once in a pass.
TWOFOLD_STEP uint partnerWord(ulong seed, uint pass, uint word) {
  return (word * (operandWord(seed, 0) | 1) + operandWord(seed, 1) + pass) % kSharedWords;
}

#ifdef __cplusplus
}  // namespace twofold::screen
#endif

#endif
