#include <cassert>
#include <cstdio>

#include "cuda/client/kernel_types.h"

#define KERNEL extern "C" __global__ void

__constant__ uint32_t weights[4] = {2, 3, 5, 7};
__device__ uint32_t totals[1024] = {100};
__device__ uint32_t* totalsByPointer = totals;

namespace {

__device__ uint32_t item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ void advanceAt(uint32_t* data, uint32_t index) { data[index] = data[index] * 3 + index; }

/// Its pointer is generic: callers pass global, shared and local memory.
__device__ __noinline__ uint32_t exchange(uint32_t* place, uint32_t value) {
  const uint32_t old = *place;
  *place = value;
  return old;
}

}  // namespace

KERNEL add(const uint32_t* a, const uint32_t* b, uint32_t* sum) {
  sum[item()] = a[item()] + b[item()];
}

KERNEL locate(uint32_t* out) {
  const uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const uint32_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const uint32_t index = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[index] += index + gridDim.z;
}

KERNEL mixAll(const uint32_t* a, uint32_t* b) { b[item()] = client::mix(a[item()], b[item()]); }

KERNEL rotateVectors(uint4* data) {
  const uint4 old = data[item()];
  data[item()] = {old.y, old.z, old.w, old.x};
}

KERNEL incrementBytes(uint8_t* bytes, uint32_t count) {
  for (uint32_t index = item(); index < count; index += gridDim.x * blockDim.x) ++bytes[index];
}

KERNEL passThroughSpaces(uint32_t* data, uint32_t spare) {
  __shared__ uint32_t tile[64];
  uint32_t stack[4] = {1, 2, 3, 4};
  tile[threadIdx.x] = 10;
  uint32_t value = exchange(&data[item()], 0);
  value = exchange(&stack[spare], value) + exchange(&tile[threadIdx.x], value);
  exchange(&data[item()], value + stack[spare] + tile[threadIdx.x]);
}

KERNEL reverseBlocks(uint32_t* data, uint32_t first) {
  extern __shared__ uint32_t scratch[];
  scratch[first + threadIdx.x] = data[item()];
  __syncthreads();
  data[item()] = scratch[first + blockDim.x - 1 - threadIdx.x];
}

KERNEL reverseFronts(uint32_t* data, uint32_t count) {
  __shared__ uint32_t tile[64];
  if (threadIdx.x >= count) return;
  tile[threadIdx.x] = data[item()];
  __syncthreads();
  data[item()] = tile[count - 1 - threadIdx.x];
}

KERNEL summariseWarps(uint32_t* data) {
  const uint32_t own = data[item()];
  uint32_t sum = own;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  data[item()] = sum + __ballot_sync(~0U, own & 16) + __reduce_max_sync(~0U, own) +
                 __syncthreads_count(own & 16);
}

KERNEL greet(uint32_t* data) {
  assert(blockDim.x == 64);
  if (item() == 70) printf("%s %d holds %u, or %.1f\n", "item", item(), data[70], data[70] * 1.0);
  advanceAt(data, item());
}

KERNEL histogram(const uint32_t* data, uint32_t* bins) { atomicAdd(&bins[data[item()] % 16], 1); }

KERNEL sumReciprocals(float* sums) { atomicAdd(&sums[item() % 4], 1.0F / (item() + 1)); }

/// It asks where it runs, and so runs unprotected.
KERNEL drawTickets(uint32_t* counter, uint32_t* drawn) {
  uint32_t sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  drawn[atomicAdd(counter, 1)] += sm < 4096 ? 1 : 0;
}

KERNEL stepSpan(client::Span span) {
  for (uint32_t* word = span.begin + item(); word < span.end; word += gridDim.x * blockDim.x) {
    *word += span.step;
  }
}

KERNEL advanceBefore(uint32_t* end) { advanceAt(end - gridDim.x * blockDim.x, item()); }

KERNEL advanceRows(uint32_t* const* rows, uint32_t count) {
  for (uint32_t row = 0; row < count; ++row) advanceAt(rows[row], item());
}

KERNEL publish(uint32_t** row, uint32_t* data) {
  if (item() == 0) *row = data;
}

KERNEL accumulate(const uint32_t* data) { totals[item()] += data[item()] * weights[item() % 4]; }

KERNEL advanceTotals() { advanceAt(totalsByPointer, item()); }

KERNEL trapIf(uint32_t* word, uint32_t traps) {
  if (traps != 0) __trap();
  *word = 1;
}

KERNEL spinUntilSet(const volatile uint32_t* flag) {
  while (*flag == 0) __nanosleep(100'000);
}

/// Which of the threads that reach a cell marks it is a race, but all would write the same value.
KERNEL markReached(uint32_t* marks, uint32_t cells, uint32_t mark) {
  uint32_t* cell = &marks[item() % cells];
  if (*cell == mark) return;
  if (threadIdx.x == 0) __nanosleep(10);
  *cell = mark;
}
