// Plain kernels, one work-item for each result, as in the paper. All take the same parameters: two
// inputs, the output, and the side of the square that the data fills.
#define PARAMETERS __global const float *a, __global const float *b, __global float *c, int n

__kernel void mxm(PARAMETERS) {
  const int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
}

__kernel void mxm_transposed(PARAMETERS) {
  const int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[y * n + k] * b[x * n + k];
  c[y * n + x] = sum;
}

__kernel void relu(PARAMETERS) {
  const int i = get_global_id(0);
  if (i < n * n) c[i] = a[i] > 0 ? a[i] : 0;
}

__kernel void lrn(PARAMETERS) {
  const int x = get_global_id(0), y = get_global_id(1);
  float squares = 0;
  for (int k = max(x - 2, 0); k <= min(x + 2, n - 1); ++k) squares += a[y * n + k] * a[y * n + k];
  c[y * n + x] = a[y * n + x] * pow(2.0f + 1e-4f * squares, -0.75f);
}

// The weights are the first values of b.
__kernel void convolve_matrix(PARAMETERS) {
  const int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 3; ++column) {
        sum += a[(y + row - 1) * n + x + column - 1] * b[row * 3 + column];
      }
    }
  }
  c[y * n + x] = sum;
}

__kernel void convolve_vector(PARAMETERS) {
  const int i = get_global_id(0);
  float sum = 0;
  if (i >= 2 && i < n * n - 2) {
    for (int tap = 0; tap < 5; ++tap) sum += a[i + tap - 2] * b[tap];
  }
  c[i] = sum;
}

// The distance of each point (a, b) from the query.
__kernel void nearest_neighbour(PARAMETERS) {
  const int i = get_global_id(0);
  const float dx = a[i] - 0.25f, dy = b[i] + 0.5f;
  c[i] = sqrt(dx * dx + dy * dy);
}

// Seven points, on 16 planes of n / 16 rows.
__kernel void stencil(PARAMETERS) {
  const int x = get_global_id(0), row = get_global_id(1);
  const int rows = n / 16, y = row % rows, z = row / rows, i = row * n + x;
  float value = a[i];
  if (x > 0 && x < n - 1 && y > 0 && y < rows - 1 && z > 0 && z < 15) {
    value = 0.4f * value +
            0.1f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - rows * n] + a[i + rows * n]);
  }
  c[i] = value;
}

__kernel void mxm_tiled(PARAMETERS) {
  __local float tile_a[16][16], tile_b[16][16];
  const int x = get_global_id(0), y = get_global_id(1);
  const int column = get_local_id(0), row = get_local_id(1);
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    tile_a[row][column] = a[y * n + first + column];
    tile_b[row][column] = b[(first + row) * n + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k) sum += tile_a[row][k] * tile_b[k][column];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[y * n + x] = sum;
}

__kernel void saxpy(PARAMETERS) {
  const int i = get_global_id(0);
  if (i < n * n) c[i] = 0.5f * a[i] + c[i];
}

#ifdef DOUBLED
// The paper's Originalx2: a third dimension picks one of two copies of the data.
__kernel void doubled(PARAMETERS) {
  const int copy = get_global_id(2) * n * n;
  DOUBLED(a + copy, b + copy, c + copy, n);
}
#endif
