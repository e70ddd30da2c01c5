// A module whose only variable has one byte.
__device__ bool isOdd;

extern "C" __global__ void toggle() {
  if (blockIdx.x == 0 && threadIdx.x == 0) isOdd = !isOdd;
}
