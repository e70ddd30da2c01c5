// The kernels that work on rings in host-visible memory. For NVIDIA's PTX, and for x86 CPUs.

#define TWOFOLD_INLINE static inline __attribute__((always_inline))
#define TWOFOLD_STOP ((ulong)1 << kOrderStopBit)

#ifdef __NVPTX__
// Also empties the SM's cache, which may hold the items of the ring's last round.
TWOFOLD_INLINE ulong twofold_acquire(__global ulong* word) {
  ulong value;
  __asm__ volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  return value;
}
TWOFOLD_INLINE void twofold_release(__global ulong* word, ulong value) {
  __asm__ volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
}
TWOFOLD_INLINE ulong twofold_ticks(void) {
  ulong nanoseconds;
  __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}
TWOFOLD_INLINE void twofold_relax(void) { __asm__ volatile("nanosleep.u32 20;"); }
#else
TWOFOLD_INLINE ulong twofold_acquire(__global ulong* word) {
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}
TWOFOLD_INLINE void twofold_release(__global ulong* word, ulong value) {
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
}
// In the unit of clockTicksPerMicrosecond.
TWOFOLD_INLINE ulong twofold_ticks(void) { return __builtin_ia32_rdtsc() >> 4; }
TWOFOLD_INLINE void twofold_relax(void) { __builtin_ia32_pause(); }
#endif

TWOFOLD_INLINE void twofold_carry_out(ulong order, __global uchar* items, __global uchar* results,
                                      __global uchar* context, uint itemBytes, uint resultBytes) {
  const uint count = (order >> kOrderCountShift) & kOrderCountMask;
  for (uint index = get_local_id(0); index < count; index += get_local_size(0)) {
    const size_t slot = (uint)order + index;
    TWOFOLD_FUNCTION((__global void*)(items + slot * itemBytes),
                     (__global void*)(results + slot * resultBytes), (__global void*)context);
  }
}

// The order that follows `done`, or TWOFOLD_STOP. The heartbeat is read seldom, since each read
// crosses the bus.
TWOFOLD_INLINE ulong twofold_await(__global ulong* mail, __global ulong* box, ulong done,
                                   ulong patience) {
  ulong beat = 0;
  ulong heard = twofold_ticks();
  ulong listened = heard;
  for (;;) {
    const ulong order = twofold_acquire(box + kMailOrder);
    if ((order & ~TWOFOLD_STOP) != done) return order & ~TWOFOLD_STOP;
    if (order != done) return TWOFOLD_STOP;
    twofold_relax();
    const ulong now = twofold_ticks();
    if (now - listened < patience / 4) continue;
    listened = now;
    const ulong latest = twofold_acquire(mail + kMailHeartbeat);
    if (latest != beat) {
      beat = latest;
      heard = now;
    } else if (now - heard >= patience) {
      twofold_release(mail + kMailTimedOut, 1);
      return TWOFOLD_STOP;
    }
  }
}

// One work-item decides and all read its decision, so all reach each barrier. PoCL needs the one
// divergent block to lie between barriers.
__kernel void TWOFOLD_FUNCTION_persistent(__global uchar* items, __global uchar* results,
                                          __global uchar* context, uint itemBytes, uint resultBytes,
                                          __global ulong* mail, ulong patience) {
  __local ulong decision;
  __global ulong* box = mail + kMailBoxes + get_group_id(0) * kMailBoxWords;
  // An earlier launch may have ended with an order still in the box.
  if (get_local_id(0) == 0) decision = twofold_acquire(box + kMailDone);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (;;) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
      const ulong done = decision;
      twofold_release(box + kMailDone, done);
      decision = twofold_await(mail, box, done, patience);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const ulong order = decision;
    if (order == TWOFOLD_STOP) return;
    twofold_carry_out(order, items, results, context, itemBytes, resultBytes);
  }
}

// One group for one order. The host sees the word sooner than it could learn of the kernel's end.
__kernel void TWOFOLD_FUNCTION_batch(__global uchar* items, __global uchar* results,
                                     __global uchar* context, uint itemBytes, uint resultBytes,
                                     __global ulong* mail, uint group, ulong order) {
  twofold_carry_out(order, items, results, context, itemBytes, resultBytes);
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0)
    twofold_release(mail + kMailBoxes + group * kMailBoxWords + kMailDone, order);
}
