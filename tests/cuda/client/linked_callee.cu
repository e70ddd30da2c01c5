// What linked_caller.cu lacks.
__device__ unsigned linkedFactor = 3;

extern "C" {
static __device__ __noinline__ unsigned step(unsigned value, unsigned factor) {
  return value * factor;
}
}

__device__ unsigned linkedProduct(unsigned value) { return step(value, linkedFactor); }
