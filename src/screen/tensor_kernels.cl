// Matrix products on NVIDIA's tensor cores, from sm_80 on. Groups must be whole warps.

// Each lane holds four words of A, two of B and four of the product.
#define SCREEN_MMA(shapeAndTypes, constraint, sums, a0, a1, a2, a3, b0, b1)                   \
  __asm__ volatile("mma.sync.aligned." shapeAndTypes                                          \
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"     \
                   : "=" constraint(sums##0), "=" constraint(sums##1), "=" constraint(sums##2), \
                     "=" constraint(sums##3)                                                  \
                   : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1), constraint(sums##0), \
                     constraint(sums##1), constraint(sums##2), constraint(sums##3))

__kernel void screen_tensor_int8(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) {
    // Halved twice, so that no sum overflows.
    int sum0 = (int)operandWord(state, 6) >> 2, sum1 = (int)operandWord(state, 7) >> 2;
    int sum2 = (int)operandWord(state, 8) >> 2, sum3 = (int)operandWord(state, 9) >> 2;
    SCREEN_MMA("m16n8k32.row.col.s32.s8.s8.s32", "r", sum, operandWord(state, 0),
               operandWord(state, 1), operandWord(state, 2), operandWord(state, 3),
               operandWord(state, 4), operandWord(state, 5));
    state = absorb(state, joinWords((uint)sum0, (uint)sum1));
    state = absorb(state, joinWords((uint)sum2, (uint)sum3));
  }
  SCREEN_END(state);
}

// Two finite halves, each below 2.
static inline uint halfOperands(ulong state, uint index) {
  return operandWord(state, index) & 0xBFFFBFFFU;
}

// PTX leaves the rounding open, so only other units know the answer.
__kernel void screen_tensor_fp16(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) {
    const uint u = halfOperands(state, 0), v = halfOperands(state, 1), w = halfOperands(state, 2);
    const uint x = halfOperands(state, 3), y = halfOperands(state, 4), z = halfOperands(state, 5);
    float sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
    SCREEN_MMA("m16n8k16.row.col.f32.f16.f16.f32", "f", sum, u, v, w, x, y, z);
    SCREEN_MMA("m16n8k16.row.col.f32.f16.f16.f32", "f", sum, w, x, y, z, u, v);
    SCREEN_MMA("m16n8k16.row.col.f32.f16.f16.f32", "f", sum, y, z, u, v, w, x);
    state = absorb(state, joinWords(as_uint(sum0), as_uint(sum1)));
    state = absorb(state, joinWords(as_uint(sum2), as_uint(sum3)));
  }
  SCREEN_END(state);
}
