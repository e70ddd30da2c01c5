// Matrix products on NVIDIA's tensor cores, from sm_80 on.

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

// Operands are below 2.
__kernel void screen_tensor_fp16(SCREEN_PARAMETERS) {
  SCREEN_FLOAT_MMA("m16n8k16.row.col.f32.f16.f16.f32", 0xBFFFBFFFU, 0);
}

// Operands lie between 2^-7 and 2, so that no product is lost beside the others.
__kernel void screen_tensor_bf16(SCREEN_PARAMETERS) {
  SCREEN_FLOAT_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", 0x83FF83FFU, 0x3C003C00U);
}
