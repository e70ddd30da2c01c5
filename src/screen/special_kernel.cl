// NVIDIA's special function units, and the division and root that are built on them. PTX bounds only
// the error of most, so only other units know the answer.

#define SCREEN_FUNCTION(instruction, operand)                              \
  do {                                                                     \
    float result;                                                          \
    __asm__ volatile(instruction " %0, %1;" : "=f"(result) : "f"(operand)); \
    state = absorb(state, as_uint(result));                                \
  } while (0)

__kernel void screen_special(SCREEN_PARAMETERS) {
  ulong state = SCREEN_BEGIN();
  for (uint done = 0; done < steps; ++done) {
    const float positive = __builtin_fabsf(floatOperand(state, 0));
    // Between 1/4 and 4 in size, so that its power of two is finite.
    const float small = as_float((operandWord(state, 1) & 0x81FFFFFFU) + 0x3E800000U);
    SCREEN_FUNCTION("rcp.approx.ftz.f32", positive);
    SCREEN_FUNCTION("rsqrt.approx.ftz.f32", positive);
    SCREEN_FUNCTION("lg2.approx.ftz.f32", positive);
    SCREEN_FUNCTION("sqrt.rn.f32", positive);
    SCREEN_FUNCTION("ex2.approx.ftz.f32", small);
    SCREEN_FUNCTION("sin.approx.ftz.f32", small);
    SCREEN_FUNCTION("cos.approx.ftz.f32", small);
    float quotient;
    __asm__ volatile("div.rn.f32 %0, %1, %2;" : "=f"(quotient) : "f"(small), "f"(positive));
    state = absorb(state, as_uint(quotient));
  }
  SCREEN_END(state);
}
