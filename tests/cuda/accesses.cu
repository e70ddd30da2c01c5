// Kernels that come by their addresses in different ways. accesses_test.cpp launches each in
// thought, with two pointers, a null pointer and small numbers.
#include <cassert>
#include <cstdint>

#include <cuda_pipeline.h>

struct Pointers {
  float* each[2];
};

#define KERNEL(name)                                                                               \
  extern "C" __global__ void name(float* out, const uint64_t* in, const float* null, int64_t zero, \
                                  int count, int flag, const __grid_constant__ Pointers more)

__device__ float table[64] = {1, 2, 3};
__device__ float* kept;
__constant__ float* target;

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ float* at(uint64_t address) { return reinterpret_cast<float*>(address); }
__device__ const int* narrow(const uint64_t* in) { return reinterpret_cast<const int*>(in); }

KERNEL(strides) {
  for (int64_t index = item(); index < count; index += zero) out[index * zero] += in[index];
}

KERNEL(stridesByConstant) {
  for (int index = threadIdx.x; index < count; index += 32) out[index] += more.each[0][index];
}

KERNEL(asksForNull) { out[item()] = null != nullptr ? null[narrow(in)[item()]] : 1; }

KERNEL(asksFlag) { out[item()] = flag != 0 ? null[item()] : 1; }

KERNEL(asksFlagToGather) { out[item()] = flag != 0 ? null[narrow(in)[item()]] : 1; }

KERNEL(listsParameters) {
  float* const each[3] = {out, more.each[0], more.each[1]};
  each[blockIdx.y][item()] = 1;
}

KERNEL(choosesParameter) { (item() < count ? out : more.each[1])[item()] = 1; }

KERNEL(picksParameter) { more.each[blockIdx.y][item()] = 1; }

KERNEL(choosesShared) {
  __shared__ float tile[256];
  float* data = flag != 0 ? tile : out;
  data[threadIdx.x] = count;
  __syncthreads();
  out[item()] = data[count];
}

KERNEL(aligns) { *at((reinterpret_cast<uint64_t>(out + item()) + 15) & ~uint64_t{15}) = 1; }

KERNEL(divides) { out[(item() + zero) / (zero + count) + item() % zero] = 1.0 / in[item()]; }

KERNEL(asserts) {
  assert(in[item()] != 0);
  out[item()] = 1;
}

KERNEL(switches) {
  float value = out[item()];
  for (int index = 0; index < count; ++index) {
    switch (narrow(in)[index]) {
      case 0: value += out[1]; break;
      case 1: value *= more.each[0][2]; break;
      case 2: out[3] = value; break;
      case 3: value = sqrtf(value); break;
      case 4: more.each[1][index] = value; break;
      case 5: value = out[index] - value; break;
      case 6: value = -value; break;
      case 7: atomicAdd(out, value); break;
      default: break;
    }
  }
  out[item()] = value;
}

KERNEL(copiesAhead) {
  __shared__ float tile[256];
  __pipeline_memcpy_async(tile + threadIdx.x, out + item(), sizeof(float));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[item()] = tile[count];
}

KERNEL(readsVariable) { out[item()] = table[count]; }

KERNEL(gathersNarrow) { out[narrow(in)[item()]] = 1; }

KERNEL(gathersWide) { out[in[item()]] = 1; }

KERNEL(writesVariable) {
  if (flag != 0) atomicAdd(table, out[item()]);
}

KERNEL(choosesVariable) { (flag != 0 ? table : out)[item()] = 1; }

KERNEL(follows) { at(in[0])[item()] = 1; }

KERNEL(followsToRead) { out[item()] = at(in[0])[item()]; }

KERNEL(followsToCopy) {
  __shared__ float tile[256];
  __pipeline_memcpy_async(tile + threadIdx.x, at(in[0]) + item(), sizeof(float));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[item()] = tile[count];
}

KERNEL(followsWithOffset) {
  if (zero != 0) out[0] = 1;
  *at(in[item()] + zero) = 1;
}

KERNEL(followsUnlessNull) {
  float* address = at(in[item()]);
  if (address == nullptr) address = out;
  if (item() < count) *address = 1;
}

KERNEL(followsLater) {
  float* address = out;
  for (int index = 0; index < count; ++index) {
    *address += 1;
    if (index > flag) address = at(in[index]);
  }
}

KERNEL(followsVariable) { kept[item()] = 1; }

KERNEL(followsConstant) { target[item()] = 1; }

KERNEL(followsShared) {
  __shared__ float* addresses[256];
  addresses[threadIdx.x] = threadIdx.x == flag ? at(in[0]) : out;
  __syncthreads();
  *addresses[count] = 1;
}

KERNEL(followsStack) {
  float* addresses[4] = {out, out + 1, out + 2, out + 3};
#pragma nounroll
  for (int index = 0; index < count; ++index) addresses[narrow(in)[index] & 3] = at(in[index]);
  *addresses[2] = 1;
}

KERNEL(followsPairOnStack) {
  struct alignas(16) Pair {
    float* first;
    float* second;
  } pairs[4] = {{out, out}, {out, out}, {out, out}, {out, out}};
  pairs[count & 3] = {out, at(in[0])};
  *pairs[0].second = pairs[blockIdx.y].first == out;
}

KERNEL(followsBytesOnStack) {
  Pointers copy = {out, out};
  memcpy(&copy, in, count);
  *copy.each[0] = 1;
}

KERNEL(followsLarger) { *at(max(in[item()], reinterpret_cast<uint64_t>(out))) = 1; }

KERNEL(followsMatrix) {
  __shared__ __align__(16) uint64_t addresses[256];
  addresses[threadIdx.x] = in[item()];
  __syncthreads();
  union {
    float* addresses[2];
    uint32_t words[4];
  } row = {{out, out}};
  out[0] = 1;
  if (flag != 0) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(row.words[0]), "=r"(row.words[1]), "=r"(row.words[2]), "=r"(row.words[3])
                 : "r"(uint32_t(__cvta_generic_to_shared(addresses + 2 * threadIdx.x))));
  }
  *row.addresses[1] = 1;
}

__device__ const float* firstAbove(const float* begin, int count, float value) {
  while (count-- > 0 && *begin <= value) ++begin;
  return begin;
}

KERNEL(followsByPlaceInShared) {
  __shared__ float edges[256];
  edges[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  at(in[0])[firstAbove(edges, count, out[item()]) - edges] += 1;
}

KERNEL(followsByPlaceInVariable) {
  out[0] = at(in[0])[firstAbove(table, count, out[item()]) - table];
}

KERNEL(followsByPlaceInParameter) { at(in[0])[firstAbove(out, count, out[item()]) - out] += 1; }

KERNEL(followsNeighbour) { *at(__shfl_sync(~0U, in[item()], 0)) = 1; }

KERNEL(followsExchanged) {
  auto* head = reinterpret_cast<unsigned long long*>(more.each[0]);
  *at(atomicExch(head, reinterpret_cast<uint64_t>(out))) = 1;
}

KERNEL(decodes) { *at(in[item()] ^ zero) = 1; }

KERNEL(decodesParameter) { (flag != 0 ? at(zero ^ 0x5555'5555'5555) : out)[item()] = 1; }

KERNEL(expands) { *at(uint64_t{uint32_t(narrow(in)[item()])} * 65536 + zero) = 1; }

KERNEL(untagsWithOffset) {
  if (zero == 0) out[item()] = 1;
  if (flag != 0) at((in[0] >> 16) + zero)[item()] = 1;
}

KERNEL(untagsUnlessBased) {
  uint64_t base = in[0] != 0 ? 0 : reinterpret_cast<uint64_t>(out);
  asm("" : "+l"(base));
  at(base + (in[0] >> 16))[item()] = 1;
}

KERNEL(expandsBesideParameter) {
  *at((uint64_t{uint32_t(narrow(in)[item()])} << 21) +
      reinterpret_cast<uint64_t>(more.each[count])) = 1;
}

KERNEL(rebases) {
  *at(reinterpret_cast<uint64_t>(out) + in[item()] - reinterpret_cast<uint64_t>(more.each[0])) = 1;
}

__device__ __noinline__ void storeThrough(const uint64_t* in) { *at(in[item()]) = 1; }
__device__ __noinline__ void storeNothing(const uint64_t* /*in*/) { __nanosleep(1); }

KERNEL(callsFollower) { storeThrough(in); }

KERNEL(callsUnknown) { (in[0] != 0 ? storeThrough : storeNothing)(in); }
