// The kernel of fence.h. It follows reconcile.h.

__asm__(".extern .shared .align 8 .b8 fenced_memory[];");

static inline void leave_junk(uint junk, uint bytes) {
  uint start;
  __asm__("mov.u32 %0, fenced_memory;" : "=r"(start));
#pragma nounroll
  for (uint at = 8 * get_local_id(0); at < bytes; at += 8 * get_local_size(0)) {
    const ulong word = (ulong)junk * (at + 1) * 0x9e3779b97f4a7c15ul;
    __asm__ volatile("st.volatile.shared.u64 [%0], %1;" : : "r"(start + at), "l"(word));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Each group takes all the shared memory of its unit, which keeps other kernels off it. Those on
// open units leave once all have arrived, and the others when they are released, or out of naps.
__kernel void fence(volatile __global uint* signals, uint naps, uint junk, uint junk_bytes) {
  leave_junk(junk, junk_bytes);
  if (get_local_id(0) != 0) return;
  signals[kArrivals + get_group_id(0)] = 1;
  const uint awaited =
      signals[kArrivals + get_num_groups(0) + twofold_unit()] != 0 ? kAllHaveArrived : kReleased;
#pragma nounroll
  for (uint nap = 0; signals[awaited] == 0; ++nap) {
    if (nap == naps) {
      signals[kTimedOut] = 1;
      return;
    }
    __asm__ volatile("nanosleep.u32 20000;");
  }
}
