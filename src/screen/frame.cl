// What every kernel of the screen does before and after its work.

// `fault` is XORed into the first work-item's result on `faultyUnit`.
#define SCREEN_PARAMETERS \
  volatile __global uint *records, ulong seed, ulong fault, uint faultyUnit, uint steps
#define SCREEN_BEGIN() beginWork(records, seed)
#define SCREEN_END(state) endWork(records, state, fault, faultyUnit)

static inline uint currentUnit(void) {
#ifdef twofold_unit
  // clang would merge two reads of its built-in.
  uint sm;
  __asm__ volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
#else
  return twofold_unit();
#endif
}

static inline __attribute__((always_inline)) ulong beginWork(volatile __global uint* records,
                                                             ulong seed) {
  volatile __global uint* record = records + get_group_id(0) * kRecordWords;
  if (get_local_id(0) == 0) record[kFirstUnitWord] = currentUnit() + 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  return firstState(seed, (uint)get_local_id(0));
}

// The sum avoids shared memory, whose faults would otherwise show in every kind of work.
static inline __attribute__((always_inline)) void endWork(volatile __global uint* records,
                                                          ulong state, ulong fault,
                                                          uint faultyUnit) {
  volatile __global uint* record = records + get_group_id(0) * kRecordWords;
  if (get_local_id(0) == 0 && record[kFirstUnitWord] == faultyUnit + 1) state ^= fault;
  const ulong digest = scramble(state);
  atomic_add(record + kDigestLowWord, (uint)digest);
  atomic_add(record + kDigestHighWord, (uint)(digest >> 32));
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) record[kLastUnitWord] = currentUnit() + 1;
}
