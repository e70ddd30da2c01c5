// One iteration of k-means. Each group takes a run of points through local memory, a tile at a time,
// and leaves one row of partial sums and one of counts. Floats are added in a fixed order.

// As in kmeans.cpp.
enum { kItems = 256, kPoolFloats = 11264, kMostClusters = 256 };

// `centres` has eight clusters side by side for each feature, and then the next eight.
static inline uint nearest_cluster(__local const float* point, __local const float4* centres,
                                   uint features, uint k) {
  uint nearest = 0;
  float least = INFINITY;
  for (uint first = 0; first < k; first += 8) {
    float4 low = 0;
    float4 high = 0;
    for (uint f = 0; f < features; ++f, centres += 2) {
      const float4 to_low = point[f] - centres[0];
      const float4 to_high = point[f] - centres[1];
      low = fma(to_low, to_low, low);
      high = fma(to_high, to_high, high);
    }
#define CONSIDER(offset, distance)              \
  if (first + offset < k && distance < least) { \
    least = distance;                           \
    nearest = first + offset;                   \
  }
    CONSIDER(0, low.x) CONSIDER(1, low.y) CONSIDER(2, low.z) CONSIDER(3, low.w)
    CONSIDER(4, high.x) CONSIDER(5, high.y) CONSIDER(6, high.z) CONSIDER(7, high.w)
  }
  return nearest;
}

// A row of partial_new_centers ends with the sum of its words' bits, if `seals` is set. A row of
// partial_new_centers_len ends with the number of points that changed their cluster.
__kernel void assign_points(__global const float* feature, __global const float* clusters,
                            __global int* membership, __global uint* partial_new_centers,
                            __global uint* partial_new_centers_len, uint points, uint features,
                            uint k, uint group_points, uint tile_points, uint slices, uint is_first,
                            uint seals) {
  __local float4 pool[kPoolFloats / 4];
  __local uint nearest[kItems];
  // Then the changes, and the seal.
  __local uint counts[kMostClusters + 2];
  const uint item = get_local_id(0);
  const uint group = get_group_id(0);
  const uint cells = k * features;
  __local float* centres = (__local float*)pool;
  __local float* sums = centres + (k + 7) / 8 * 8 * features;
  __local float* tile = sums + slices * cells;
  // Rows of odd length fall into different banks. The factor divides by `features`.
  const uint stride = features | 1;
  const uint padding_factor = features % 2 == 0 ? 0xFFFFFFFFu / features + 1 : 0;

  for (uint at = item; at < (k + 7) / 8 * 8 * features; at += kItems) {
    const uint cluster = at / (8 * features) * 8 + at % 8;
    centres[at] = cluster < k ? clusters[cluster * features + at / 8 % features] : 0;
  }
  for (uint at = item; at < slices * cells; at += kItems) sums[at] = 0;
  for (uint at = item; at < k + 2; at += kItems) counts[at] = 0;

  const uint end = min(points, (group + 1) * group_points);
  for (uint begin = group * group_points; begin < end; begin += tile_points) {
    const uint count = min(tile_points, end - begin);
    __global const float* source = feature + (ulong)begin * features;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
    for (uint at = item; at < count * features; at += kItems)
      tile[at + (uint)((ulong)at * padding_factor >> 32)] = source[at];
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < count) {
      const int before = membership[begin + item];
      const uint cluster = nearest_cluster(tile + item * stride, pool, features, k);
      if (is_first || before != (int)cluster) atomic_inc(counts + k);
      atomic_inc(counts + cluster);
      membership[begin + item] = cluster;
      nearest[item] = cluster;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // A work-item owns one feature of every slices-th point, so its sums need no atomics.
    for (uint owner = item; owner < slices * features; owner += kItems) {
      const uint slice = owner / features;
      const uint f = owner % features;
      for (uint point = slice; point < count; point += slices)
        sums[slice * cells + nearest[point] * features + f] += tile[point * stride + f];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint cell = item; cell < cells; cell += kItems) {
    float sum = 0;
    for (uint slice = 0; slice < slices; ++slice) sum += sums[slice * cells + cell];
    partial_new_centers[group * (cells + 1) + cell] = as_uint(sum);
    if (seals) atomic_add(counts + k + 1, as_uint(sum));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = item; at <= k; at += kItems)
    partial_new_centers_len[group * (k + 1) + at] = counts[at];
  if (item == 0) partial_new_centers[group * (cells + 1) + cells] = counts[k + 1];
}
