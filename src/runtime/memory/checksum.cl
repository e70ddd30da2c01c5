// The device's twin of checksum.cpp. Sums are salted, so that those of an earlier run cannot pass.
// Groups have at most kMostItems work-items.

enum { kBlockWords = 1024, kMostItems = 256 };

// As in checksum.cpp.
static inline uint weight_of(uint place) {
  uint weight = (2 * place + 1) * 0x9E3779B1u;
  weight ^= weight >> 15 & ~1u;
  return weight * 0x85EBCA6Bu;
}

static inline ulong sum_share(__global const uint* block, ulong bytes_left, uint lane, uint lanes) {
  const uint words = min(bytes_left / 4, (ulong)kBlockWords);
  ulong sum = 0;
  if (lanes == 1) {
    // Apart, so that a CPU's compiler sees neighbouring words and vectorises.
    for (uint place = 0; place < words; ++place) sum += (ulong)block[place] * weight_of(place);
  } else {
#pragma unroll 8
    for (uint place = lane; place < words; place += lanes)
      sum += (ulong)block[place] * weight_of(place);
  }
  if (lane != 0 || words == kBlockWords) return sum;
  __global const uchar* tail = (__global const uchar*)(block + words);
  for (uint at = 0; at < bytes_left % 4; ++at) sum += ((ulong)tail[at] << 8 * at) * weight_of(words);
  return sum;
}

// `lanes` neighbouring work-items share a block. If there is a `halt` word and it is set, an earlier
// launch has failed and the data is not final, so nothing is summed.
__kernel void sum_blocks(__global const uint* data, ulong bytes, uint first, uint count, uint lanes,
                         ulong salt, __global ulong* sums, __global const uint* halt) {
  __local ulong shares[kMostItems];
  const uint item = get_local_id(0);
  const uint lane = item % lanes;
  const uint index = (uint)get_group_id(0) * ((uint)get_local_size(0) / lanes) + item / lanes;
  const ulong start = (ulong)(first + index) * kBlockWords;
  const bool wanted = index < count && !(halt && *halt != 0);
  shares[item] = wanted ? sum_share(data + start, bytes - 4 * start, lane, lanes) : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane != 0 || !wanted) return;
  ulong sum = salt;
  for (uint other = 0; other < lanes; ++other) sum += shares[item + other];
  sums[first + index] = sum;
}
