// Kernels whose blocks depend on each other, or on the clock. Each wait gives up in the end.
#include <cstdint>

#define KERNEL extern "C" __global__ void

namespace {

__device__ uint32_t item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ uint32_t awaitAtLeast(const volatile uint32_t* word, uint32_t least) {
  constexpr int kMostTurns = 2'000'000;
  uint32_t seen = *word;
  for (int turn = 0; turn < kMostTurns && seen < least; ++turn) {
    __nanosleep(1000);
    seen = *word;
  }
  return seen;
}

}  // namespace

__device__ uint32_t blocksDone;

KERNEL sumInLastBlock(const uint32_t* data, uint32_t* sums) {
  __shared__ bool isLast;
  if (threadIdx.x == 0) {
    uint32_t sum = 0;
    for (uint32_t index = 0; index < blockDim.x; ++index) sum += data[item() + index];
    sums[blockIdx.x] = sum;
    __threadfence();
    isLast = atomicInc(&blocksDone, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!isLast || threadIdx.x != 0) return;
  for (uint32_t block = 1; block < gridDim.x; ++block) sums[0] += sums[block];
}

KERNEL lookBack(uint32_t* counts) {
  if (threadIdx.x != 0) return;
  const uint32_t before = blockIdx.x == 0 ? 0 : awaitAtLeast(&counts[blockIdx.x - 1], 1);
  static_cast<volatile uint32_t*>(counts)[blockIdx.x] = before + 1;
}

/// Reverses the grid's words in place, across a barrier of all blocks.
KERNEL reverseGrid(uint32_t* data, uint32_t* arrived) {
  const uint32_t opposite = data[gridDim.x * blockDim.x - 1 - item()];
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrived, 1);
    awaitAtLeast(arrived, gridDim.x);
  }
  __syncthreads();
  data[item()] = opposite;
}

/// Each block passes the largest label on from the block before it, whenever it happens to look.
KERNEL spreadLabels(uint32_t* labels) {
  if (blockIdx.x % 2 == 1) __nanosleep(10);
  if (item() < blockDim.x) return;
  const uint32_t neighbour = labels[item() - blockDim.x];
  if (neighbour <= labels[item()]) return;
  __nanosleep(10);
  labels[item()] = neighbour;
}

/// One thread polls for its block.
KERNEL spinUntilSetInBlock(const volatile uint32_t* flag, uint32_t* done) {
  __shared__ uint32_t seen;
  for (int turn = 0; turn < 100'000; ++turn) {
    __syncthreads();
    if (threadIdx.x == 0) seen = *flag;
    __nanosleep(100'000);
    __syncthreads();
    if (seen != 0) break;
  }
  *done = seen;
}

KERNEL spinUntilSetToTake(uint32_t* tokens, uint32_t* done) {
  if (threadIdx.x != 0) return;
  uint32_t expected = 0;
  for (int turn = 0; turn < 100'000; ++turn) {
    const uint32_t found = atomicCAS(tokens, expected, expected == 0 ? 0 : expected - 1);
    if (found == expected && found != 0) {
      *done = 1;
      break;
    }
    expected = found;
    __nanosleep(100'000);
  }
}

/// There is a flag for each block, and only the fence makes it read them again.
KERNEL spinUntilSetByFence(uint32_t* flags, uint32_t* done) {
  uint32_t set = 0;
  for (int turn = 0; turn < 100'000 && set != gridDim.x; ++turn) {
    __nanosleep(100'000);
    __threadfence();
    set = 0;
    for (uint32_t block = 0; block < gridDim.x; ++block) set += flags[block];
  }
  *done = set;
}

KERNEL setFlag(uint32_t* flag) { *flag = 1; }

KERNEL timeItself(uint32_t* data, long long* ticks) {
  const long long start = clock64();
  data[item()] = data[item()] * 3 + item();
  ticks[item()] = clock64() - start;
}
