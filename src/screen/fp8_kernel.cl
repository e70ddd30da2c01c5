// Matrix products of 8-bit floats, from sm_89 on. Operands are below 2.

__kernel void screen_tensor_fp8(SCREEN_PARAMETERS) {
  SCREEN_FLOAT_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", 0xBFBFBFBFU, 0);
}
