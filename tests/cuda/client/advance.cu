// The kernel that most scenarios launch. It works in place, so a stale mirror shows.
extern "C" __global__ void advance(unsigned* data) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  data[index] = data[index] * 3 + index;
}
