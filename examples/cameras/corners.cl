// Harris's corner measure over a window of 5 x 5, in integers so that every device agrees with the
// CPU. The grid's third dimension counts the frames of a batch.
__kernel void find_corners(__global const uchar *frames, __global uchar *corners, int width,
                           int height, long threshold) {
  const int x = get_global_id(0), y = get_global_id(1);
  const int pixel = ((int)get_global_id(2) * height + y) * width + x;
  int xx = 0, xy = 0, yy = 0;
  if (x >= 3 && y >= 3 && x < width - 3 && y < height - 3) {
    for (int row = -2; row <= 2; ++row) {
      for (int column = -2; column <= 2; ++column) {
        __global const uchar *at = frames + pixel + row * width + column;
        const int dx = at[1] - at[-1], dy = at[width] - at[-width];
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
      }
    }
  }
  const long trace = xx + yy;
  corners[pixel] = (long)xx * yy - (long)xy * xy - trace * trace / 16 > threshold;
}
