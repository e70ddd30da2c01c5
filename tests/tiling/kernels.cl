// Buffers hold `count` words, and a launch has as many work-items, in any number of dimensions.

static int cell(void) {
  const size_t width = get_num_groups(0) * get_local_size(0);
  const size_t height = get_num_groups(1) * get_local_size(1);
  return (get_global_id(2) * height + get_global_id(1)) * width + get_global_id(0);
}

static int near(int place, int count) { return min(max(place, 0), count - 1); }

// With a step of -1 it reads `far` backwards. No address depends on the salt.
__kernel void blend(__global const uint* own, __global const uint* far, __global uint* out,
                    int count, int reach, int step, uint salt) {
  const int here = cell();
  const int there = near(step < 0 ? count - 1 - here : here + reach, count);
  out[here] = (own[here] * 31 + far[there]) * 2654435761U + salt;
}

__kernel void tally(__global const uint* in, __global uint* sums, int count, int reach) {
  const int here = cell();
  atomic_add(sums + near(here / 3 * 3 + reach, count), in[here]);
}

// For groups of 32 in one dimension. Data decide a branch, but no access.
__kernel void swirl(__global const uint* in, __global uint* out, int count, int reach) {
  __local uint shared[32];
  const int lane = get_local_id(0);
  uint value = in[near(cell() + reach, count)];
  if (value % 3 == 0) value /= value % 7 + 1;
  shared[lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[cell()] = shared[(lane + value) % 32] + get_group_id(0);
}

// Each group reads more lines than a tracer's first table holds.
__kernel void sweep(__global const uint* in, __global uint* out, int lines) {
  uint sum = 0;
  for (int line = get_local_id(0); line < lines; line += get_local_size(0))
    sum += in[32 * (line + get_group_id(0))];
  out[cell()] = sum;
}

// These must stay whole.
__kernel void lookup(__global const uint* in, __global uint* out, int count, int reach) {
  out[cell()] = in[(in[cell()] + reach) % count];
}

__kernel void filter(__global const uint* in, __global uint* out, int count, int reach) {
  if (in[cell()] % 2 == 0) out[cell()] = reach;
}

__kernel void chooseByData(__global const uint* in, __global uint* out, int count, int reach) {
  int place = 0;
  if (in[cell()] % 2 == 0) place = cell() % (reach + 1);
  out[cell()] = in[place];
}

__kernel void throughLocal(__global const uint* in, __global uint* out, int count, int reach) {
  __local uint shared[32];
  shared[get_local_id(0)] = in[cell()] % count;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[cell()] = in[shared[31 - get_local_id(0)]];
}

__kernel void throughPrivate(__global const uint* in, __global uint* out, int count, int reach) {
  uint places[4] = {0, 1, 2, 3};
  places[reach % 4] = in[cell()] % count;
  out[cell()] = in[places[cell() % 4]];
}

__kernel void loopOnData(__global const uint* in, __global uint* out, int count, int reach) {
  uint value = in[cell()];
  while (value % 5 != 0) value /= 2;
  out[cell()] = value;
}

__kernel void byAddress(__global const uint* in, __global uint* out, int count, int reach) {
  out[cell()] = in[((size_t)(out + cell()) >> 12) % 64];
}

// Not for PTX, whose built-ins define this macro.
#ifndef TWOFOLD_REGISTER
__kernel void unaligned(__global const uint* in, __global uint* out) {
  vstore3(vload3(10, in + 32 * get_global_id(0)), 21, out + 32 * get_global_id(0));
}

__kernel void offsetByData(__global const uint* in, __global uint* out, int count, int reach) {
  out[cell()] = vload2(in[cell()] % 8, in).x;
}
#endif
