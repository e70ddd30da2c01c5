// The work that any device can do. known_answers.cpp does the same on the host.

__kernel void screen_integer(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) state = integerStep(state);
  SCREEN_END(state);
}

__kernel void screen_division(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) state = divisionStep(state);
  SCREEN_END(state);
}

__kernel void screen_fp32(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) state = floatStep(state);
  SCREEN_END(state);
}

#ifdef cl_khr_fp64
__kernel void screen_fp64(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) state = doubleStep(state);
  SCREEN_END(state);
}
#endif

// All words are written before any is read, so two addresses that reach one cell show.
__kernel void screen_shared(SCREEN_PARAMETERS) {
  __local uint words[kSharedWords];
  const uint item = (uint)get_local_id(0);
  const uint items = (uint)get_local_size(0);
  ulong state = SCREEN_BEGIN();
  for (uint pass = 0; pass * kSharedWords < steps * items; ++pass) {
    for (uint row = 0; row < kSharedWords; row += items) {
      state = absorb(state, row);
      words[row + item] = (uint)(state >> 32);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = 0; row < kSharedWords; row += items)
      state = absorb(state, words[partnerWord(seed, pass, row + item)]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  SCREEN_END(state);
}

// Each group takes one stretch of the cells.
static inline uint cellsPerGroup(uint count) { return count / (uint)get_num_groups(0) + 1; }

__kernel void screen_fill_memory(__global ulong* cells, ulong seed, uint count) {
  const uint first = (uint)get_group_id(0) * cellsPerGroup(count);
  const uint end = min(first + cellsPerGroup(count), count);
  for (uint cell = first + (uint)get_local_id(0); cell < end; cell += (uint)get_local_size(0))
    cells[cell] = cellPattern(seed, cell);
}

// Only a wrong cell changes the state, so all groups agree although each reads other cells.
__kernel void screen_memory(volatile __global uint* records, __global const ulong* cells, ulong seed,
                            uint count) {
  ulong state = SCREEN_BEGIN();
  const uint first = (uint)get_group_id(0) * cellsPerGroup(count);
  const uint end = min(first + cellsPerGroup(count), count);
  ulong wrongBits = 0;
  for (uint cell = first + (uint)get_local_id(0); cell < end; cell += (uint)get_local_size(0))
    wrongBits |= cells[cell] ^ cellPattern(seed, cell);
  endWork(records, state ^ wrongBits, 0, 0);
}
