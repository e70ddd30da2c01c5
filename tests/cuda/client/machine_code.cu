// Kernels for the unchanged route. Tests load them as a cubin, so that Twofold has no PTX.
#include <cstdint>

namespace {

__device__ unsigned globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

}  // namespace

extern "C" __global__ void combine(uint32_t* out, const uint32_t* one, const uint32_t* other) {
  out[globalIndex()] = one[globalIndex()] * 5 + other[globalIndex()];
}

// It stands for a unit that errs on one operand.
extern "C" __global__ void errOnUnit(uint32_t* out, const uint32_t* in, uint32_t operand,
                                     uint32_t badUnit) {
  uint32_t unit = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
  const uint32_t value = in[globalIndex()];
  out[globalIndex()] = (value * 7) ^ (value == operand && unit == badUnit ? 1 : 0);
}

// Its results depend on the order of its blocks only where places repeat.
extern "C" __global__ void scatterAdd(float* sums, const float* values, const uint32_t* places) {
  atomicAdd(sums + places[globalIndex()], values[globalIndex()]);
}

// The same by a plain race, which nothing in its code gives away.
extern "C" __global__ void scatter(uint32_t* out, const uint32_t* values, const uint32_t* places) {
  out[places[globalIndex()]] = values[globalIndex()];
}

// Its results hold a part of an address, where nothing can tell it from a number.
extern "C" __global__ void tellAddress(uint32_t* out) {
  out[globalIndex()] += static_cast<uint32_t>(reinterpret_cast<uint64_t>(out) >> 24);
}

// Twofold knows NCCL's kernels by their names.
extern "C" __global__ void ncclDevKernel_Exchange(uint32_t* received, const uint32_t* sent,
                                                  uint32_t* wire) {
  const unsigned index = globalIndex();
  received[index] = wire[index];
  wire[index] = sent[index];
}

// XLA holds a stream up with a kernel of this name while it tunes.
namespace stream_executor::gpu {
__global__ void DelayKernel() { __nanosleep(100000); }
}  // namespace stream_executor::gpu

extern "C" __global__ void awaitFlag(uint32_t* out, const volatile uint32_t* flag) {
  // It gives up after some seconds.
  for (int nap = 0; nap < 100000 && *flag == 0; ++nap) __nanosleep(100000);
  out[globalIndex()] = *flag;
}

// Each block says how many had arrived when it went on. It gives up after some seconds.
extern "C" __global__ void meet(uint32_t* met, volatile uint32_t* arrived) {
  if (threadIdx.x != 0) return;
  atomicAdd(const_cast<uint32_t*>(arrived), 1);
  for (int nap = 0; nap < 20000 && *arrived < gridDim.x; ++nap) __nanosleep(100000);
  met[blockIdx.x] = *arrived;
}

// `place` holds the address of its data, which `key` has encoded.
extern "C" __global__ void advanceThrough(const unsigned char* place, uint64_t key) {
  uint64_t address = 0;
  for (int byte = 7; byte >= 0; --byte) address = address << 8 | place[byte];
  auto* data = reinterpret_cast<uint32_t*>(address ^ key);
  data[globalIndex()] = data[globalIndex()] * 3 + globalIndex();
}

extern "C" __global__ void copyThrough(uint32_t* out, const uint64_t* place, uint64_t key) {
  out[globalIndex()] = reinterpret_cast<const uint32_t*>(*place ^ key)[globalIndex()];
}

extern "C" __global__ void advanceAtLoadedDistance(uint32_t* base) {
  uint32_t* data = base + *reinterpret_cast<const int64_t*>(base);
  data[globalIndex()] = data[globalIndex()] * 3 + globalIndex();
}

struct Packed {
  unsigned char bytes[16];
};

// The same for an address at that offset in its parameters.
extern "C" __global__ void advancePacked(Packed packed, uint32_t offset, uint64_t key) {
  uint64_t address = 0;
  for (int byte = 7; byte >= 0; --byte) address = address << 8 | packed.bytes[offset + byte];
  auto* data = reinterpret_cast<uint32_t*>(address ^ key);
  if (data != nullptr) data[globalIndex()] = data[globalIndex()] * 3 + globalIndex();
}

// It ends its loop at every fourth turn, and takes the two branches in turn.
extern "C" __global__ void steer(uint32_t* turns, cudaGraphConditionalHandle loop,
                                 cudaGraphConditionalHandle branch) {
  if (globalIndex() != 0) return;
  const uint32_t turn = ++*turns;
  cudaGraphSetConditional(loop, turn % 4 != 0);
  cudaGraphSetConditional(branch, turn % 2);
}
