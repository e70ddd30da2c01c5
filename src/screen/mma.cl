// What the kernels for NVIDIA's tensor cores share. Groups must be whole warps.

// Each lane holds four words of A, two of B and four of the product.
#define SCREEN_MMA(shapeAndTypes, constraint, sums, a0, a1, a2, a3, b0, b1)                   \
  __asm__ volatile("mma.sync.aligned." shapeAndTypes                                          \
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"     \
                   : "=" constraint(sums##0), "=" constraint(sums##1), "=" constraint(sums##2), \
                     "=" constraint(sums##3)                                                  \
                   : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1), constraint(sums##0), \
                     constraint(sums##1), constraint(sums##2), constraint(sums##3))

// A kernel of products of floats. PTX leaves their rounding open, so only other units know the answer.
// `kept` and `set` are the bits that make each operand finite.
#define SCREEN_FLOAT_MMA(shapeAndTypes, kept, set)                                         \
  ulong state = SCREEN_BEGIN();                                                            \
  for (uint done = 0; done < steps; ++done) {                                              \
    const uint u = (operandWord(state, 0) & kept) | set, v = (operandWord(state, 1) & kept) | set; \
    const uint w = (operandWord(state, 2) & kept) | set, x = (operandWord(state, 3) & kept) | set; \
    const uint y = (operandWord(state, 4) & kept) | set, z = (operandWord(state, 5) & kept) | set; \
    float sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;                                          \
    SCREEN_MMA(shapeAndTypes, "f", sum, u, v, w, x, y, z);                                 \
    SCREEN_MMA(shapeAndTypes, "f", sum, w, x, y, z, u, v);                                 \
    SCREEN_MMA(shapeAndTypes, "f", sum, y, z, u, v, w, x);                                 \
    state = absorb(state, joinWords(as_uint(sum0), as_uint(sum1)));                        \
    state = absorb(state, joinWords(as_uint(sum2), as_uint(sum3)));                        \
  }                                                                                        \
  SCREEN_END(state)
