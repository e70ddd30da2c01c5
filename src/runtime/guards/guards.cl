// The guards' kernels. Their tallies count what was right, which shows that they ran.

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
