// For both back ends: clang also compiles this to PTX.

__kernel void scale(__global const uint* in, __global uint* out) {
  out[get_global_id(0)] = 3 * in[get_global_id(0)] + 1;
}

__kernel void scale_beside(__global const uint* in, __global uint* out, __global uint* unused) {
  out[get_global_id(0)] = 3 * in[get_global_id(0)] + 1;
}

__kernel void update(__global uint* values) {
  values[get_global_id(0)] = 3 * values[get_global_id(0)] + 1;
}

__kernel void accumulate(__global const uint* terms, __global uint* sums) {
  sums[get_global_id(0)] += terms[get_global_id(0)];
}

__kernel void add_atomically(__global const uint* terms, __global uint* sums) {
  atomic_add(sums + get_global_id(0), terms[get_global_id(0)]);
}

__kernel void scale_floats(__global const uint* in, __global float* out) {
  out[get_global_id(0)] = 1.1F * (float)in[get_global_id(0)] + 0.3F;
}

__kernel void make_odd(__global uint* values) { values[get_global_id(0)] |= 1; }

__kernel void slow(__global uint* out, uint rounds) {
  uint state = get_global_id(0);
  for (uint round = 0; round < rounds; ++round) state = (state ^ state >> 7) * 0x9E3779B1 + round;
  out[get_global_id(0)] = state;
}

// All that a fault can turn into a hang or a wild address: loops and indices that depend on data,
// in every kind of memory, around barriers and a shuffle. For groups of 32.
__kernel void knots(__global const uint* in, __global uint* out) {
  __local uint shared[32];
  uint own[8];
  const uint item = get_local_id(0);
  for (uint index = 0; index < 8; ++index) own[index] = in[in[index] + item];
  uint value = 0;
  for (uint round = 0; round != in[2]; ++round) {
    shared[item] = value + own[(item + value) % 8];
    barrier(CLK_LOCAL_MEM_FENCE);
    value += shared[in[31 - item]];
    barrier(CLK_LOCAL_MEM_FENCE);
#ifdef twofold_unit  // Only where this becomes PTX.
    if (round != in[0]) value += __nvvm_shfl_sync_bfly_i32(~in[0], value, 1, 31);
#endif
  }
  out[get_global_id(0)] = value;
}
