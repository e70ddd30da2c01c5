// The search of stray_addresses.h. It needs address_windows.cl.

// Sets `found` if the range holds an address whose twin in the mirror is not the moved one. A group
// must see `least` unaligned ones.
__kernel void find_strays(ulong begin, ulong end, ulong distance, ADDRESS_WINDOWS,
                          uint least, volatile __global uint* found) {
  __local uint unaligned;
  if (get_local_id(0) == 0) unaligned = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong stride = 8 * get_num_groups(0) * get_local_size(0);
#pragma nounroll
  for (ulong at = (begin & ~7ul) + 8 * get_global_id(0); at < end; at += stride) {
    const ulong word = *(const __global ulong*)at;
    if (is_in_windows(WINDOWS, word) && *(const __global ulong*)(at + distance) != word + distance)
      *found = 1;
    if (at + 8 < end && holds_unaligned_address(WINDOWS, word, *(const __global ulong*)(at + 8)))
      atomic_inc(&unaligned);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0 && unaligned >= least) *found = 1;
}
