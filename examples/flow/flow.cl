// Pyramidal Horn-Schunck optical flow. None of these kernels knows about tiling. Every width is a
// multiple of 4.

#define INPUT(type) __global const type* restrict
#define OUTPUT(type) __global type* restrict

static int inside(int place, int count) { return min(max(place, 0), count - 1); }

#define AT(image, x, y) image[inside(y, height) * width + inside(x, width)]

// The sizes are those of the fine image.
__kernel void shrink(INPUT(float) fine, OUTPUT(float) coarse, int width, int height) {
  const int x = 2 * (int)get_global_id(0), y = 2 * (int)get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int down = -1; down < 3; ++down) {
    const float row = AT(fine, x - 1, y + down) + AT(fine, x + 2, y + down) +
                      3 * (AT(fine, x, y + down) + AT(fine, x + 1, y + down));
    sum += down == 0 || down == 1 ? 3 * row : row;
  }
  coarse[y / 2 * (width / 2) + x / 2] = sum * (1.0f / 64);
}

// The sizes are those of the coarse flow, whose vectors double in length.
__kernel void enlarge(INPUT(float) coarse, OUTPUT(float) fine, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x >= 2 * width || y >= 2 * height) return;
  const int nearX = x >> 1, farX = nearX + 2 * (x & 1) - 1;
  const int nearY = y >> 1, farY = nearY + 2 * (y & 1) - 1;
  const float sum = 9 * AT(coarse, nearX, nearY) + AT(coarse, farX, farY) +
                    3 * (AT(coarse, farX, nearY) + AT(coarse, nearX, farY));
  fine[y * 2 * width + x] = sum * (1.0f / 8);
}

// Its addresses depend on the flow, so it cannot be tiled.
__kernel void warp(INPUT(float) image, INPUT(float) u, INPUT(float) v, OUTPUT(float) warped,
                   int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  const float wantedX = x + u[y * width + x], wantedY = y + v[y * width + x];
  const float fromX = min(max(wantedX, 0.0f), (float)width);
  const float fromY = min(max(wantedY, 0.0f), (float)height);
  const int left = (int)fromX, top = (int)fromY;
  const float across = fromX - left, down = fromY - top;
  const float upper = (1 - across) * AT(image, left, top) + across * AT(image, left + 1, top);
  const float lower =
      (1 - across) * AT(image, left, top + 1) + across * AT(image, left + 1, top + 1);
  warped[y * width + x] = (1 - down) * upper + down * lower;
}

// Linearises the brightness around the flow so far: dx * u + dy * v + dt should be 0.
__kernel void derive(INPUT(float) first, INPUT(float) warped, INPUT(float) u, INPUT(float) v,
                     OUTPUT(float) dx, OUTPUT(float) dy, OUTPUT(float) dt, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1), here = y * width + x;
  if (x >= width || y >= height) return;
  const float alongX = 0.25f * (AT(first, x + 1, y) - AT(first, x - 1, y) + AT(warped, x + 1, y) -
                                AT(warped, x - 1, y));
  const float alongY = 0.25f * (AT(first, x, y + 1) - AT(first, x, y - 1) + AT(warped, x, y + 1) -
                                AT(warped, x, y - 1));
  dt[here] = warped[here] - first[here] - alongX * u[here] - alongY * v[here];
  dx[here] = alongX;
  dy[here] = alongY;
}

__kernel void clear(OUTPUT(float) field, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x < width && y < height) field[y * width + x] = 0;
}

static float4 meanAround(INPUT(float4) field, int x, int y, int quads, int height) {
  __global const float* row = (__global const float*)(field + y * quads);
  const float4 own = field[y * quads + x];
  const float4 left = (float4)(row[max(4 * x - 1, 0)], own.xyz);
  const float4 right = (float4)(own.yzw, row[min(4 * x + 4, 4 * quads - 1)]);
  return 0.25f * (left + right + field[max(y - 1, 0) * quads + x] +
                  field[min(y + 1, height - 1) * quads + x]);
}

// One Jacobi iteration, for four pixels. Nearly all of the time goes here.
__kernel void relax(INPUT(float4) dx, INPUT(float4) dy, INPUT(float4) dt, INPUT(float4) u,
                    INPUT(float4) v, OUTPUT(float4) nextU, OUTPUT(float4) nextV, int width,
                    int height, float smoothness) {
  const int x = get_global_id(0), y = get_global_id(1), quads = width / 4, here = y * quads + x;
  if (x >= quads || y >= height) return;
  const float4 alongX = dx[here], alongY = dy[here], alongT = dt[here];
  const float4 meanU = meanAround(u, x, y, quads, height);
  const float4 meanV = meanAround(v, x, y, quads, height);
  const float4 weight = 1.0f / (alongX * alongX + alongY * alongY + smoothness);
  const float4 error = (alongX * meanU + alongY * meanV + alongT) * weight;
  nextU[here] = meanU - alongX * error;
  nextV[here] = meanV - alongY * error;
}
