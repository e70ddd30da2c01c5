// For one place it is a bijection, so a single wrong word always changes a sum.
uint scramble(uint value, ulong place, uint salt) {
  value ^= (uint)place * 0x9E3779B1u + (uint)(place >> 32) + salt;
  value = (value ^ value >> 16) * 0x7FEB352Du;
  value = (value ^ value >> 15) * 0x846CA68Bu;
  return value ^ value >> 16;
}

// Adds a term for each word to two sums. `inRuns` gives each work-item words that lie together,
// which suits a CPU.
__kernel void add_to_digest(__global const uint* words, ulong bytes, uint salt, uint inRuns,
                            __global uint* sums, uint first) {
  const ulong count = bytes / 4;
  const ulong item = get_global_id(0);
  const ulong items = get_global_size(0);
  uint one = 0;
  uint other = 0;
  if (inRuns) {
    const ulong run = (count + items - 1) / items;
    const ulong end = min(count, (item + 1) * run);
    for (ulong place = item * run; place < end; ++place) {
      one += scramble(words[place], place, salt);
      other += scramble(words[place], ~place, ~salt * 3);
    }
  } else {
    for (ulong place = item; place < count; place += items) {
      one += scramble(words[place], place, salt);
      other += scramble(words[place], ~place, ~salt * 3);
    }
  }
  for (ulong place = 4 * count; item == 0 && place < bytes; ++place)
    one += scramble(((__global const uchar*)words)[place], place, salt);
  if ((one | other) == 0) return;
  atomic_add(sums + first, one);
  atomic_add(sums + first + 1, other);
}

__kernel void flip_bit(__global uchar* bytes, uint bit) { bytes[0] ^= 1 << bit % 8; }

// These change what earlier kernels have left in local memory, and on the stacks of a CPU.
__kernel void leave_junk(volatile __local uint* words, uint count, uint junk) {
  for (uint word = get_local_id(0); word < count; word += get_local_size(0))
    words[word] = scramble(junk, word, 0);
}

__kernel void leave_junk_on_stack(uint junk) {
  enum { kWords = 16384 };
  volatile uint words[kWords];
  for (uint word = 0; word < kWords; ++word) words[word] = scramble(junk, word, 0);
}
