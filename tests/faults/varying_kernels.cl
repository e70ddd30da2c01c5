// Kernels whose values vary from run to run, for both back ends.

__kernel void take_slots(__global const uint* in, __global uint* out, __global uint* count) {
  const uint value = in[get_global_id(0)];
  if (value % 3 != 0) out[atomic_inc(count)] = value;
}

__kernel void swap_sums(__global const uint* in, volatile __global uint* sums) {
  const uint value = in[get_global_id(0)];
  uint old;
  do {
    old = sums[value % 4];
  } while (atomic_cmpxchg(sums + value % 4, old, old + value) != old);
}

// Each group queues its odd values in its own memory, and then takes room for all of them.
__kernel void queue_odd(__global const uint* in, __global uint* out, __global uint* count) {
  __local uint queue[32];
  __local uint queued;
  __local uint first;
  const uint item = get_local_id(0);
  if (item == 0) queued = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint value = in[get_global_id(0)];
  if (value % 2 == 1) queue[atomic_inc(&queued)] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item == 0) first = atomic_add(count, queued);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < queued) out[first + item] = queue[item];
}

// Many threads reach each node, and any of them is a right parent.
__kernel void adopt(__global const uint* nodes, __global uint* parents) {
  const uint node = nodes[get_global_id(0)] % 7;
  if (parents[node] == 0) parents[node] = get_global_id(0) + 1;
}

__kernel void draw_many(__global uint* count, __global uint* out, uint rounds) {
  uint sum = 0;
  for (uint round = 0; round < rounds; ++round) sum += atomic_inc(count);
  out[get_global_id(0)] = sum;
}

__kernel void triple(__global uint* values) { values[get_global_id(0)] *= 3; }
