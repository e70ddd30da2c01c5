// Tests words against the windows of address_windows.h.

// As one structure, these would be copied to each thread's stack.
#define ADDRESS_WINDOWS ulong2 all_windows, ulong8 starts, ulong8 sizes
#define WINDOWS all_windows, starts, sizes

// A pair of 32-bit indices has a small lower half. It is taken for an address only in a high and
// narrow window, where memory is sure to lie.
static inline __attribute__((always_inline)) bool is_in_windows(ADDRESS_WINDOWS, ulong word) {
  if (word - all_windows.x >= all_windows.y) return false;
  const ulong widest = (uint)word >= 1u << 24 ? ~0ul : word >> 46 == 1 ? 1ul << 32 : 0;
  bool is_in = false;
#pragma unroll
  for (uint index = 0; index < 8; ++index)
    is_in |= word - starts[index] < sizes[index] && sizes[index] < widest;
  return is_in;
}

// Whether one begins inside `word` and ends in `next`. Small numbers in a row would pass for a low
// address, so only high ones count.
static inline __attribute__((always_inline)) bool holds_unaligned_address(
    ADDRESS_WINDOWS, ulong word, ulong next) {
  if ((word | next) == 0) return false;
#pragma nounroll
  for (uint bits = 8; bits < 64; bits += 8) {
    const ulong shifted = word >> bits | next << (64 - bits);
    if (shifted >> 46 == 1 && is_in_windows(WINDOWS, shifted)) return true;
  }
  return false;
}
