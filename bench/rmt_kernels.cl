// Kernels in the shape of those that redundant multithreading was first measured on: what matters is
// how often a work-item stores, and where. They follow kernels.cl, and run in groups of 64.

#define BUTTERFLY(one, other, cosine, sine)                           \
  {                                                                   \
    const float dr = re[one] - re[other], di = im[one] - im[other];   \
    re[one] += re[other];                                             \
    im[one] += im[other];                                             \
    re[other] = dr * (cosine) - di * (sine);                          \
    im[other] = dr * (sine) + di * (cosine);                          \
  }

// A group transforms 512 points (a + ib) in three passes of radix 8. A work-item makes 32 local and
// 16 global stores.
__kernel void fft(PARAMETERS) {
  __local float shared_re[512], shared_im[512];
  const int item = get_local_id(0), batch = get_global_id(0) / 64;
  const float root = 0.70710678f;
  float re[8], im[8];
#pragma unroll
  for (int span = 1; span < 512; span *= 8) {
#pragma unroll
    for (int point = 0; point < 8; ++point) {
      const int from = item + 64 * point;
      const float x = span == 1 ? a[batch * 512 + from] : shared_re[from];
      const float y = span == 1 ? b[batch * 512 + from] : shared_im[from];
      const float angle = -6.2831853f * (item % span * point) / (8 * span);
      const float cosine = cos(angle), sine = sin(angle);
      re[point] = x * cosine - y * sine;
      im[point] = x * sine + y * cosine;
    }
    BUTTERFLY(0, 4, 1, 0) BUTTERFLY(1, 5, root, -root) BUTTERFLY(2, 6, 0, -1) BUTTERFLY(3, 7, -root, -root)
    BUTTERFLY(0, 2, 1, 0) BUTTERFLY(1, 3, 0, -1) BUTTERFLY(4, 6, 1, 0) BUTTERFLY(5, 7, 0, -1)
    BUTTERFLY(0, 1, 1, 0) BUTTERFLY(2, 3, 1, 0) BUTTERFLY(4, 5, 1, 0) BUTTERFLY(6, 7, 1, 0)
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int point = 0; point < 8; ++point) {
      const int reversed = (point & 1) << 2 | (point & 2) | point >> 2;
      const int to = item / span * span * 8 + item % span + point * span;
      if (span < 64) {
        shared_re[to] = re[reversed];
        shared_im[to] = im[reversed];
      } else {
        c[batch * 1024 + to] = re[reversed];
        c[batch * 1024 + 512 + to] = im[reversed];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// Sixteen work-items share a row of 64 entries, with values in a and columns in b. The vector is the
// start of a.
__kernel void spmv(PARAMETERS) {
  __local float sums[64];
  const int item = get_local_id(0), lane = item % 16, row = get_global_id(0) / 16, rows = n * n / 64;
  float sum = 0;
  for (int entry = row * 64 + lane; entry < row * 64 + 64; entry += 16) {
    sum += a[entry] * a[(int)(fabs(b[entry]) * (rows - 1))];
  }
  sums[item] = sum;
  for (int step = 8; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < step) sums[item] += sums[item + step];
  }
  if (lane == 0) c[row] = sums[item];
}

#define ENERGY(point) (256 * (point) + (int)(fabs(a[point]) * 255))

// Searches a grid of energies for a random one, and sums seven cross sections over eight nuclides.
__kernel void cross_sections(PARAMETERS) {
  const int i = get_global_id(0), points = n * n / 8;
  const int energy = 256 + (unsigned)i * 2654435761u % (256u * (points - 2));
  int below = 0, above = points - 1;
  while (above - below > 1) {
    const int middle = (below + above) / 2;
    if (ENERGY(middle) > energy) above = middle; else below = middle;
  }
  const float share = (float)(energy - ENERGY(below)) / (ENERGY(above) - ENERGY(below));
  float sums[7] = {0};
  for (int nuclide = 0; nuclide < 8; ++nuclide) {
    const int first = (below + nuclide * (points / 8)) % (points - 1) * 8;
#pragma unroll
    for (int kind = 0; kind < 7; ++kind) {
      sums[kind] += b[first + kind] + share * (b[first + 8 + kind] - b[first + kind]);
    }
  }
#pragma unroll
  for (int kind = 0; kind < 7; ++kind) c[kind * points + i] = sums[kind];
}

// Lennard-Jones forces and energy on a periodic lattice of 16 x 16 x many atoms, each displaced by a
// tenth of a. They are summed in place, which makes 108 stores.
__kernel void forces(PARAMETERS) {
  const int i = get_global_id(0), atoms = n * n / 4;
  for (int part = 0; part < 4; ++part) c[part * atoms + i] = 0;
  for (int cell = 0; cell < 27; ++cell) {
    if (cell == 13) continue;
    const int x = cell % 3 - 1, y = cell / 3 % 3 - 1, z = cell / 9 - 1;
    const int j = ((i + x) & 15) + ((i / 16 + y) & 15) * 16 + (i / 256 * 256 + z * 256 + atoms) % atoms;
    const float dx = 0.1f * (a[i] - a[j]) - x;
    const float dy = 0.1f * (a[atoms + i] - a[atoms + j]) - y;
    const float dz = 0.1f * (a[2 * atoms + i] - a[2 * atoms + j]) - z;
    const float inverse = 1 / (dx * dx + dy * dy + dz * dz);
    const float sixth = inverse * inverse * inverse;
    const float force = sixth * (2 * sixth - 1) * inverse;
    c[i] += force * dx;
    c[atoms + i] += force * dy;
    c[2 * atoms + i] += force * dz;
    c[3 * atoms + i] += sixth * (sixth - 1);
  }
}

// A group smooths one block of 8 x 8 x 8 cells of a mesh; a work-item takes a column.
__kernel void mesh_blocks(PARAMETERS) {
  __local float cells[512];
  const int item = get_local_id(0), first = get_global_id(0) / 64 * 512;
  for (int cell = item; cell < 512; cell += 64) cells[cell] = a[first + cell];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int cell = item; cell < 512; cell += 64) {
    float sum = cells[cell];
#pragma unroll
    for (int step = 1; step < 512; step *= 8) {
      const int place = cell / step % 8;
      sum += cells[place > 0 ? cell - step : cell] + cells[place < 7 ? cell + step : cell];
    }
    c[first + cell] = sum / 7;
  }
}

// A group sweeps 4 x 4 cells for 16 angles, by diamond differences, one diagonal at a time. A
// work-item takes one row and angle. The source is a, and the cross section 2 + b.
__kernel void sweep(PARAMETERS) {
  __local float from_below[64];
  const int angle = get_local_id(0) % 16, row = get_local_id(0) / 16, tile = get_global_id(0) / 64;
  const float mu = (angle + 1) / 8.0f, eta = (16 - angle) / 8.0f;
  float from_left = 0;
  for (int diagonal = 0; diagonal < 7; ++diagonal) {
    const int column = diagonal - row;
    if (column >= 0 && column < 4) {
      const int i = tile * 256 + (row * 4 + column) * 16 + angle;
      const float below = row == 0 ? 0 : from_below[column * 16 + angle];
      const float flux = (a[i] + mu * from_left + eta * below) / (2 + b[i] + mu + eta);
      from_left = 2 * flux - from_left;
      from_below[column * 16 + angle] = 2 * flux - below;
      c[i] = flux;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// Doubles each sample of a mix, so a wrong result is wrong alike in two stores. Only for campaigns.
__kernel void upsample_mix(PARAMETERS) {
  const int i = get_global_id(0);
  const float mixed = 0.25f * a[i] + 0.75f * b[i];
  c[2 * i] = mixed;
  c[2 * i + 1] = mixed;
}
