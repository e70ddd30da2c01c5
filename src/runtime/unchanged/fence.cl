// The kernel of fence.h. It follows reconcile.h.

// Each group takes all the shared memory of its unit, which keeps other kernels off it. Those on
// open units leave once all have arrived, and the others when they are released, or out of naps.
__kernel void fence(volatile __global uint* signals, uint naps) {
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
