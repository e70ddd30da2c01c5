// With linked_callee.cu, which has a private function of the same name, it does what `advance`
// does.
extern __device__ unsigned linkedFactor;
__device__ unsigned linkedProduct(unsigned value);

extern "C" {
static __device__ __noinline__ unsigned step(unsigned value, unsigned index) {
  return value + index + linkedFactor - 3;
}
}

extern "C" __global__ void linked(unsigned* data) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  data[index] = step(linkedProduct(data[index]), index);
}
