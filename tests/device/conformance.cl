__kernel void step_up(__global uint* values, uint addend) {
  values[get_global_id(0)] = values[get_global_id(0)] * 2 + addend;
}

__kernel void describe(__global uint* out, __global uint* absent, ulong wide) {
  out[0] = wide >> 32;
  out[1] = absent == 0;
  out[2] = get_num_groups(2);
  out[3] = get_local_size(1);
}

#ifdef TWOFOLD_REGISTER
__kernel void describe_extras(__global uint* out) {
  __asm__("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[0]));
}
#else
__kernel void describe_extras(__global uint* out, __local uint* scratch) {
  scratch[0] = get_work_dim();
  out[0] = scratch[0];
  out[1] = get_global_offset(1);
}
#endif
