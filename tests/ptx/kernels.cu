// Kernels that Twofold must protect. All take the same parameters, so that one test can run them:
// `in` and `out` hold kWords words, and the grid has a few threads more than `n`.
#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out, int n)

constexpr unsigned kAllLanes = 0xffffffff;

__device__ int globalId() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL(scale) {
  const int i = globalId();
  if (i < n) out[i] = __float_as_uint((in[i] & 1023) * 0.3f + 1.5f);
}

KERNEL(update_in_place) {
  for (int i = globalId(); i < n; i += gridDim.x * blockDim.x) out[i] = out[i] * 3 + in[i];
}

KERNEL(narrow_and_wide_stores) {
  const int i = globalId();
  if (i >= n / 8) return;
  const uint4 words = reinterpret_cast<const uint4*>(in)[i];
  reinterpret_cast<uint4*>(out)[2 * i] = {words.w, words.z, 7, words.x};
  reinterpret_cast<unsigned char*>(out + 8 * i + 4)[1] = words.y;
  reinterpret_cast<short*>(out + 8 * i + 5)[0] = -3;
  reinterpret_cast<unsigned long long*>(out + 8 * i + 6)[0] = 1ULL * words.x * words.y;
}

// The two values trade places in each round, which a careless way out of SSA form gets wrong.
KERNEL(rotating_values) {
  const int i = globalId();
  if (i >= n) return;
  unsigned a = in[i], b = i, c = 5, last = 0;
#pragma unroll 1
  for (unsigned round = in[i] % 7; round > 0; --round) {
    last = a;
    a = b;
    b = c;
    c = last + round;
  }
  out[i] = a + 3 * b + 5 * c + 7 * last;
}

KERNEL(block_sum) {
  __shared__ unsigned sums[32];
  unsigned sum = globalId() < n ? in[globalId()] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(kAllLanes, sum, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(kAllLanes, sum, step);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

KERNEL(return_before_barrier) {
  extern __shared__ unsigned tile[];
  const int i = globalId();
  if (i >= n) return;
  tile[threadIdx.x] = in[i];
  __syncthreads();
  out[i] = tile[threadIdx.x / 2];
}

KERNEL(return_before_vote) {
  const int i = globalId();
  if (i >= n || in[i] % 5 == 0) return;
  unsigned votes = __ballot_sync(kAllLanes, in[i] & 1);
  if (in[i] % 3 == 0) return;
  votes += __match_any_sync(kAllLanes, in[i] & 3);
  __syncwarp();
  out[i] = votes + __all_sync(kAllLanes, in[i] % 3 != 0);
}

KERNEL(return_before_both) {
  __shared__ unsigned tile[256];
  const int i = globalId();
  if (i >= n || in[i] % 4 == 0) return;
  tile[threadIdx.x] = __ballot_sync(kAllLanes, in[i] & 1);
  __syncthreads();
  if (in[i] % 4 == 1) return;
  out[i] = tile[threadIdx.x] + __ballot_sync(kAllLanes, in[i] & 8);
}

KERNEL(returns_between_barriers) {
  __shared__ unsigned tile[256];
  const int i = globalId();
  if (i >= n || in[i] % 4 == 0) return;
  unsigned value = in[i];
  for (unsigned round = 1; round < 4; ++round) {
    tile[threadIdx.x] = value + round;
    __syncthreads();
    value += static_cast<volatile unsigned*>(tile)[threadIdx.x];
    if (in[i] % 8 == round) return;
    __syncthreads();
  }
  out[i] = value;
}

KERNEL(half_warps) {
  const int i = globalId();
  if (i / 16 >= n / 16) return;
  const unsigned half = threadIdx.x & 16 ? 0xffff0000 : 0xffff;
  unsigned value = in[i];
  for (int round = i / 16 % 3; round >= 0; --round) value += __shfl_up_sync(half, value, 1, 16);
  out[i] = value;
}

KERNEL(counting_barrier) {
  unsigned value = globalId() < n ? in[globalId()] % 8 : 0;
  unsigned rounds = 0;
  while (__syncthreads_or(value != 0)) {
    rounds += __syncthreads_count(value & 1);
    value /= 2;
  }
  if (globalId() < n) out[globalId()] = rounds;
}

KERNEL(histogram) {
  __shared__ unsigned bins[16];
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  if (globalId() < n) atomicAdd(&bins[in[globalId()] % 16], 1);
  __syncthreads();
  if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

KERNEL(private_array) {
  const int i = globalId();
  if (i >= n) return;
  unsigned counts[24] = {};
  for (int k = 0; k < 6; ++k) counts[in[(i + k) % n] % 24] += k;
  out[i] = counts[in[i] % 24] + counts[i % 24];
}

struct Mixed {
  char small;
  short medium;
  const unsigned* pointer;
  float real;
};

__device__ __noinline__ Mixed advance(Mixed mixed, bool twice) {
  if (twice) ++mixed.pointer;
  return {char(mixed.small + 1), short(mixed.medium - 2), mixed.pointer + 1, mixed.real * 2};
}

KERNEL(calls) {
  const int i = globalId();
  if (i >= n) return;
  const Mixed mixed = advance(advance({char(i), short(-i), in + i, 0.5f}, i & 1), false);
  out[i] = mixed.small + mixed.medium + *mixed.pointer + unsigned(mixed.real);
}

KERNEL(carry_chain) {
  const int i = globalId();
  if (i >= n) return;
  unsigned low, high;
  asm("add.cc.u32 %0, %2, %3; addc.u32 %1, %2, 0;"
      : "=&r"(low), "=r"(high)
      : "r"(in[i]), "r"(in[i + 1]));
  out[i] = low ^ high;
}

KERNEL(pointer_loop) {
  const int i = globalId();
  if (i >= n) return;
  unsigned sum = 0;
#pragma unroll 1
  for (const unsigned *next = in + i, *end = next + in[i] % 5; next < end; ++next) sum += *next;
  out[i] = sum;
}

KERNEL(stored_address) {
  const int i = globalId();
  if (i < n / 2)
    reinterpret_cast<const unsigned**>(out)[i] = in + in[i] % 8 < out ? in + i : out + i;
}

// Each thread's pointer goes through memory, and leads to shared or to global memory.
KERNEL(pointer_from_memory) {
  __shared__ unsigned* volatile targets[256];
  __shared__ unsigned scratch[256];
  const int i = globalId();
  targets[threadIdx.x] = i % 2 == 0 ? out + i : scratch + threadIdx.x;
  scratch[threadIdx.x] = 1;
  if (i >= n) return;
  *targets[threadIdx.x] += in[i];
  if (i % 2 != 0) out[i] = scratch[threadIdx.x];
}

__constant__ unsigned weights[4] = {2, 3, 5, 7};

KERNEL(constant_table) {
  const int i = globalId();
  if (i < n) out[i] = weights[in[i] % 4] * weights[1];
}

// Its weights are the same for every block, and a thread may first need them in a later one.
KERNEL(filter) {
  const int i = globalId();
  if (i < 100 || i % 5 == 0 || i >= n - 8) return;
  unsigned sum = 0;
  for (int tap = 0; tap < 7; ++tap) sum += in[i + tap] * in[tap + threadIdx.x % 2];
  out[i] = sum;
}

// Where their conditions do not hold, its loads would go far astray.
KERNEL(guarded_loads) {
  const int i = globalId();
  const long far = 1L << 32;
  if (i >= n) return;
  unsigned sum = i % 3 == 0 ? in[i + i % 3 * far] : 1;
  if (sum % 2 == 0 && i % 3 == 0) sum += in[i / 2 + i % 3 * far];
  if (n < 0) sum += in[far] * in[far + 1];
  out[i] = sum;
}

KERNEL(checks_and_prints) {
  const int i = globalId();
  assert(n > 0);
  if (n > 1 << 30) __trap();
  if (i == n + 100000) printf("%d %s\n", i, "beyond the grid");
  if (i < n) out[i] = in[i];
}
