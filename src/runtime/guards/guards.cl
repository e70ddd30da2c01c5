// The guards' kernels. What they leave shows that they ran: sums are salted, and tallies count what
// was right. Groups have at most kMostItems work-items.

enum { kBlockWords = 1024, kMostItems = 256 };

// As in checksum.cpp.
static inline uint weight_of(uint place) {
  uint weight = (2 * place + 1) * 0x9E3779B1u;
  weight ^= weight >> 15 & ~1u;
  return weight * 0x85EBCA6Bu;
}

static inline ulong sum_share(__global const uint* block, ulong bytes_left, uint lane, uint lanes) {
  const uint words = min(bytes_left / 4, (ulong)kBlockWords);
  ulong sum = 0;
  if (lanes == 1) {
    // Apart, so that a CPU's compiler sees neighbouring words and vectorises.
    for (uint place = 0; place < words; ++place) sum += (ulong)block[place] * weight_of(place);
  } else {
#pragma unroll 8
    for (uint place = lane; place < words; place += lanes)
      sum += (ulong)block[place] * weight_of(place);
  }
  if (lane != 0 || words == kBlockWords) return sum;
  __global const uchar* tail = (__global const uchar*)(block + words);
  for (uint at = 0; at < bytes_left % 4; ++at) sum += ((ulong)tail[at] << 8 * at) * weight_of(words);
  return sum;
}

// `lanes` neighbouring work-items share a block.
__kernel void sum_blocks(__global const uint* data, ulong bytes, uint first, uint count, uint lanes,
                         ulong salt, __global ulong* sums) {
  __local ulong shares[kMostItems];
  const uint item = get_local_id(0);
  const uint lane = item % lanes;
  const uint index = (uint)get_group_id(0) * ((uint)get_local_size(0) / lanes) + item / lanes;
  const ulong start = (ulong)(first + index) * kBlockWords;
  shares[item] = index < count ? sum_share(data + start, bytes - 4 * start, lane, lanes) : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane != 0 || index >= count) return;
  ulong sum = salt;
  for (uint other = 0; other < lanes; ++other) sum += shares[item + other];
  sums[first + index] = sum;
}

// A tally is two words: how many were right, and the complement of the first index that was not.
static inline void add_to_tally(__global uint* tally, __local uint* in_group, uint right) {
  if (get_local_id(0) == 0) *in_group = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(in_group, right);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_add(tally, *in_group);
}

__kernel void compare_sums(__global const ulong* sums, __global const ulong* baselines, uint first,
                           uint count, ulong salt, __global uint* tally) {
  __local uint in_group;
  const uint block = first + get_global_id(0);
  const bool inside = get_global_id(0) < count;
  const bool right = inside && sums[block] - salt == baselines[block];
  if (inside && !right) atomic_max(tally + 1, ~block);
  add_to_tally(tally, &in_group, right);
}

// Compares keys that are ordered like the numbers: see KeyRange.
__kernel void check_range(__global const uint* data, uint first, uint count, uint wide,
                          ulong flip_if_clear, ulong flip_if_set, ulong low, ulong high,
                          __global uint* tally) {
  __local uint in_group;
  uint right = 0;
  for (ulong at = get_global_id(0); at < count; at += get_num_groups(0) * get_local_size(0)) {
    const ulong index = first + at;
    const ulong bits =
        wide ? (ulong)data[2 * index + 1] << 32 | data[2 * index] : (ulong)data[index] << 32;
    const ulong key = bits ^ (bits >> 63 ? flip_if_set : flip_if_clear);
    if (low <= key && key <= high) {
      ++right;
    } else {
      atomic_max(tally + 1, ~(uint)index);
    }
  }
  add_to_tally(tally, &in_group, right);
}
