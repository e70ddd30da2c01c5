// What a tracer leaves in device memory: a word that says whether a table overflowed, then a hash
// table for each group. A slot holds 0 or a key.
//
// A tracer sees made-up addresses, one window for each buffer argument, so that an address alone
// says which argument and which line is meant. A key is the number of that line, and a flag.
#pragma once

#include <cstdint>

namespace twofold::trace {

inline constexpr uint32_t kOverflowWord = 0;
inline constexpr uint32_t kFirstTableWord = 32;

inline constexpr uint32_t kLineShift = 7;
inline constexpr uint64_t kLineBytes = uint64_t{1} << kLineShift;
/// A window has 2^this lines.
inline constexpr uint32_t kWindowShift = 25;
inline constexpr uint32_t kWriteFlag = uint32_t{1} << 31;
/// Stands for any line that lies in no window.
inline constexpr uint32_t kStrayLine = kWriteFlag - 1;
/// The first and the last window stay empty.
inline constexpr uint32_t kMostBuffers = (kWriteFlag >> kWindowShift) - 2;

/// Of a launch's buffer arguments, counted from 0.
constexpr uint64_t addressOfBuffer(uint32_t number) {
  return uint64_t{number + 1} << (kWindowShift + kLineShift);
}

}  // namespace twofold::trace
