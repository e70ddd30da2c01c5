// Damage that no guard is told of.
__kernel void flip(__global uchar* data, uint byte, uint mask) { data[byte] ^= mask; }

__kernel void twice(__global const uint* in, __global uint* out) {
  out[get_global_id(0)] = 2 * in[get_global_id(0)];
}
