// Hopper's matrix products of four warps, which exist only on sm_90a. Groups must be whole
// warpgroups. PTX leaves their rounding open, so only other units know the answer.

// As fp16, bf16 or e4m3, these are finite and below 2, and none is lost beside the others.
static inline uint wgmmaOperand(ulong state, uint index) {
  return (operandWord(state, index) & 0xBFBFBFBFU) | 0x38003800U;
}

// A is in registers, and B in shared memory.
#define SCREEN_WGMMA(shapeAndTypes, scales)                                                      \
  do {                                                                                           \
    float sums[8] = {0};                                                                         \
    __asm__ volatile(                                                                            \
        "wgmma.fence.sync.aligned;\n"                                                            \
        "wgmma.mma_async.sync.aligned." shapeAndTypes                                            \
        " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12, 1, " scales ";\n"           \
        "wgmma.commit_group.sync.aligned;\n"                                                     \
        "wgmma.wait_group.sync.aligned 0;"                                                       \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]),             \
          "+f"(sums[5]), "+f"(sums[6]), "+f"(sums[7])                                            \
        : "r"(wgmmaOperand(state, 0)), "r"(wgmmaOperand(state, 1)), "r"(wgmmaOperand(state, 2)), \
          "r"(wgmmaOperand(state, 3)), "l"(descriptor)                                           \
        : "memory");                                                                             \
    for (uint pair = 0; pair < 8; pair += 2)                                                     \
      state = absorb(state, joinWords(as_uint(sums[pair]), as_uint(sums[pair + 1])));            \
  } while (0)

__kernel void screen_wgmma(SCREEN_PARAMETERS) {
  // B is four core matrices of 128 bytes.
  enum { kWordsOfB = 128 };
  __local uint matrix[kWordsOfB] __attribute__((aligned(128)));
  ulong state = SCREEN_BEGIN();
  for (uint word = (uint)get_local_id(0); word < kWordsOfB; word += (uint)get_local_size(0))
    matrix[word] = wgmmaOperand(cellPattern(seed, word), 0);
  __asm__ volatile("fence.proxy.async.shared::cta;" : : : "memory");
  barrier(CLK_LOCAL_MEM_FENCE);
  // In units of 16 bytes: its address, and the distances between core matrices along K and along N.
  const ulong descriptor = ((ulong)matrix & 0x3FFFF) >> 4 | 8UL << 16 | 16UL << 32;
  for (uint done = 0; done < steps; ++done) {
    SCREEN_WGMMA("m64n16k16.f32.f16.f16", "1, 1, 0");
    SCREEN_WGMMA("m64n16k16.f32.bf16.bf16", "1, 1, 0");
    SCREEN_WGMMA("m64n16k32.f32.e4m3.e4m3", "1, 1");
  }
  SCREEN_END(state);
}
