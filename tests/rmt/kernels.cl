// For both back ends: clang also compiles this to PTX.
#define PARAMETERS __global const uint *in, __global uint *out
#define I get_global_id(0)

__kernel void scale(PARAMETERS) { out[I] = 3 * in[I] + 1; }

__kernel void two_halves(PARAMETERS) {
  if (I % 2 != 0) return;
  __global volatile uint* pair = out + I;
  pair[0] = in[I];
  pair[1] = 5 * in[I];
}

// Updates in place, reads back its own stores and, behind a barrier, its neighbour's; stores to local
// memory, in loops and branches that depend on the data; and counts with atomics. For groups of 32.
__kernel void everything(PARAMETERS, __global uint* counts, __global uint4* wide) {
  __local uint shared[32];
  __local uint total;
  const uint item = get_local_id(0);
  if (item == 0) total = 0;
  for (uint round = 0; round < in[I] % 5; ++round) out[I] = 3 * out[I] + in[round];
  out[I] += I;
  shared[31 - item] = out[I];
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  const uint neighbours = out[I ^ 1] + shared[item];
  atomic_add(&total, neighbours);
  if (item % 3 == 0) atomic_add(counts + item, 1);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  out[I] ^= total;
  if (item < 8) wide[get_group_id(0) * 8 + item] = (uint4)(neighbours, total, item, get_local_size(0));
}

// Each work-item learns from another where to store. For groups of 32.
__kernel void told_where(PARAMETERS) {
  __local uint places[32];
  const uint item = get_local_id(0);
  places[31 - item] = in[I];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[places[item]] = 3 * places[item] + 1;
}

__kernel void trusts_its_warp(PARAMETERS) {
  __local volatile uint shared[32];
  shared[get_local_id(0)] = in[I];
  out[I] = 3 * shared[get_local_id(0)] + 1;
}

// Bounded, in case its stores are withheld and it does not leave. The pointers may be equal, so the
// loop keeps its loads and stores.
__kernel void drain(__global uint* from, __global uint* to) {
  for (uint round = 0; from[I] > 0 && round < 1u << 28; ++round) {
    from[I] -= 1;
    to[I] += 1;
  }
}
