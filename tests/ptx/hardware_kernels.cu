// Kernels that Twofold must protect, and that are only assembled: they use the tensor cores, the
// copy engines, 16-bit floats or the slow paths of the maths library.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

extern "C" __global__ void slow_paths(const double* in, double* out, float* single) {
  out[threadIdx.x] = sin(in[threadIdx.x]) + pow(in[0], in[1]);
  single[threadIdx.x] = cosf(single[threadIdx.x]) / single[0];
}

extern "C" __global__ void __launch_bounds__(128, 2)
    halves(const __half2* in, __nv_bfloat16* out, __half* sum) {
  const __half2 square = __hfma2(__ldg(in + threadIdx.x), in[0], in[1]);
  __stcs(out + threadIdx.x, __float2bfloat16(__low2float(square)));
  atomicAdd(sum, __high2half(square));
}

extern "C" __global__ void warp_product(const __half* a, const __half* b, float* c, int depth) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
#pragma unroll 2
  for (int k = 0; k < depth; k += 16) {
    load_matrix_sync(left, a + blockIdx.x * 16 * depth + k, depth);
    load_matrix_sync(right, b + k, depth);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + blockIdx.x * 16 * depth, sum, depth, mem_row_major);
}

extern "C" __global__ void group_product(const uint4* in, float4* out, int rounds) {
  extern __shared__ uint4 tile[];
  const auto start = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  const unsigned long long descriptor = start >> 4;
  float4 sum{};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(
                     start + 16 * threadIdx.x),
                 "l"(in + 128 * round + threadIdx.x)
                 : "memory");
    __syncthreads();
    asm volatile(
        "{ .reg .pred add; mov.pred add, -1; wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, add, 1, 1, 0, "
        "0; }"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
        : "l"(descriptor)
        : "memory");
    __syncthreads();
  }
  out[threadIdx.x] = sum;
}

extern "C" __global__ void named_barrier(const int* in, int* out) {
  __shared__ int tile[64];
  if (threadIdx.x < 64) {
    tile[threadIdx.x] = __reduce_add_sync(0xffffffff, in[threadIdx.x]);
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = tile[63 - threadIdx.x];
  }
  __syncthreads();
}

struct Table {
  float* rows[4];
  int lengths[4];
};

__device__ __noinline__ float pick(Table table, int row) {
  return table.rows[row][table.lengths[row]];
}

extern "C" __global__ void indexed_parameter(const __grid_constant__ Table table, int row) {
  table.rows[blockIdx.x][threadIdx.x] = pick(table, row);
}

__device__ float total;
__device__ float* totalAddress = &total;

extern "C" __global__ void module_variables(const float* in, float** address) {
  atomicAdd(&total, in[threadIdx.x]);
  address[0] = totalAddress;
  address[1] = &total;
}

extern "C" __global__ void filterToSurface(cudaTextureObject_t flat, cudaTextureObject_t levels,
                                           cudaSurfaceObject_t colours, cudaSurfaceObject_t bytes) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 corners = tex2Dgather<float4>(flat, x * 0.5F, blockIdx.y + 0.5F);
  const float blurred = tex3DLod<float>(levels, x * 0.25F, 0.5F, corners.x, 1.5F);
  surf2Dwrite(make_float4(corners.y, blurred, tex2D<float>(flat, x, 0), 1), colours, 16 * x,
              blockIdx.y);
  surf3Dwrite(static_cast<unsigned char>(blurred), bytes, x, 0, blockIdx.y);
}
