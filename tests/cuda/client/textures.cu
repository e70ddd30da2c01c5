// Each does what `advance` does, from one kind of memory to another.
#define KERNEL extern "C" __global__ void

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned advanced(unsigned value) { return value * 3 + item(); }

KERNEL fromTexture(cudaTextureObject_t texture, unsigned* out) {
  out[item()] = advanced(tex1Dfetch<unsigned>(texture, item()));
}

KERNEL toSurface(const unsigned* in, cudaSurfaceObject_t surface) {
  surf1Dwrite(advanced(in[item()]), surface, item() * 4);
}

KERNEL betweenSurfaces(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  surf1Dwrite(advanced(surf1Dread<unsigned>(from, item() * 4)), to, item() * 4);
}

KERNEL fromSurface(cudaSurfaceObject_t surface, unsigned* out) {
  out[item()] = advanced(surf1Dread<unsigned>(surface, item() * 4));
}
