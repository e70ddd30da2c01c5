// The kernel of comparer.h. It runs only on CUDA, and follows reconcile.h.

typedef struct {
  ulong begin, end;
  // For rows with gaps. Otherwise `pitch` is 0.
  ulong width, pitch, rows, plane_rows;
  ulong heap, distance;
  // A bit for each page of the heap that is in use.
  const __global uint* pages;
} Range;

static inline ulong word_at(ulong address) { return *(const __global ulong*)address; }

static inline ulong mix(ulong address, ulong value) {
  ulong hash = (address * 0x9e3779b97f4a7c15ul ^ value) * 0xd6e8feb86659fd93ul;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ul;
  return hash ^ hash >> 32;
}

// All ones in each byte of the word that belongs to the range.
static ulong mask_of(const Range* range, ulong at) {
  if (range->pitch == 0 && at >= range->begin && at + 8 <= range->end) return ~0ul;
  ulong mask = 0;
#pragma nounroll
  for (uint byte = 0; byte < 8; ++byte) {
    const ulong offset = at + byte - range->begin;
    if (offset >= range->end - range->begin) continue;
    if (range->pitch == 0 || (offset % range->pitch < range->width &&
                              offset / range->pitch % range->plane_rows < range->rows)) {
      mask |= 0xfful << 8 * byte;
    }
  }
  return mask;
}

// A pair of 32-bit indices has a small lower half, which next to no address has.
static bool looks_like_address(const Range* range, ulong offset) {
  if (offset >= range->distance || (uint)(offset + range->heap) < 1u << 24) return false;
  const ulong page = offset >> kPageShift;
  return (range->pages[page / 32] >> page % 32 & 1) != 0;
}

// Among gigabytes of data a few words look like addresses by chance, but no two close together.
// `side` is 0 for a word of the original, and the distance for one of the mirror.
static bool is_address(const Range* range, ulong at, ulong value, ulong side) {
  if (!looks_like_address(range, value - side - range->heap)) return false;
  if (range->end - range->begin <= 65536) return true;
  const ulong last = min(at + 256, range->end - 8);
#pragma nounroll
  for (ulong near = max(at - 256, (range->begin + 7) & ~7ul); near <= last; near += 8) {
    if (near != at && looks_like_address(range, word_at(near + side) - side - range->heap))
      return true;
  }
  return false;
}

// The same for an address and its moved twin.
static inline ulong unmoved(const Range* range, ulong value) {
  return value - range->distance - range->heap < range->distance ? value - range->distance : value;
}

// 0 outside what the kernel may read.
static inline uint byte_at(const Range* range, ulong at) {
  return at >= (range->begin & ~15ul) && at < (range->end + 15 & ~15ul) ? *(const __global uchar*)at : 0;
}

// Moving an address changes only its sixth byte. A copy may put that anywhere, and a write may leave
// it alone of all that stood in an aligned word.
static inline __attribute__((always_inline)) bool differs_by_moved_bytes(const Range* range, ulong at,
                                                                         ulong original, ulong mirror) {
  const ulong step = range->distance >> 40;
  const ulong difference = mirror - original;
  if (difference == 0 || (difference & ~(step * 0x0101010101010101ul)) != 0) return false;
  if (difference == range->distance && (original >> 40) - (range->heap >> 40) < step) return true;
#pragma nounroll
  for (uint byte = 0; byte < 8; ++byte) {
    if ((difference >> 8 * byte & 0xff) == 0) continue;
    ulong upper = 0;
#pragma nounroll
    for (uint part = 0; part < 4; ++part) upper |= (ulong)byte_at(range, at + byte + part - 1) << 8 * part;
    const ulong offset = (upper << 32) - range->heap;
    if (offset > range->distance - (1ul << 32)) return false;
    uint in_use = 0;
#pragma nounroll
    for (uint word = 0; word < 1u << (32 - kPageShift - 5); ++word)
      in_use |= range->pages[(offset >> kPageShift) / 32 + word];
    if (in_use == 0) return false;
  }
  return true;
}

static void store(ulong at, ulong value, ulong mask) {
  if (mask == ~0ul) {
    *(__global ulong*)at = value;
    return;
  }
#pragma nounroll
  for (uint byte = 0; byte < 8; ++byte) {
    if ((mask >> 8 * byte & 1) != 0) *(__global uchar*)(at + byte) = value >> 8 * byte;
  }
}

static inline __attribute__((always_inline)) void visit(const Range* range, uint action, ulong seed,
                                                        ulong at, ulong original, ulong mirror,
                                                        ulong* found) {
  const bool in_heap = original - range->heap < range->distance;
  if (original == mirror && (action & kHashContents) == 0 && !((action & kRefresh) && in_heap))
    return;
  const ulong mask = mask_of(range, at);
  if (mask == 0) return;
  const bool is_moved = (in_heap && mirror == original + range->distance) ||
                        differs_by_moved_bytes(range, at, original, mirror);
  if (action & kHashContents) {
    found[kOriginalHash] += mix(at, original & mask);
    found[kMirrorHash] += mix(at, (is_moved ? original : mirror) & mask);
  }
  if (is_moved) {
    ++found[kAddressWords];
    return;
  }
  const bool differs = ((original ^ mirror) & mask) != 0;
  if (differs) {
    ++found[kDifferingWords];
    found[kOriginalDifferenceHash] += mix(at, unmoved(range, original) & mask);
    found[kMirrorDifferenceHash] += mix(at, unmoved(range, mirror) & mask);
    found[kFirstDifference] = max(found[kFirstDifference], ~at);
    found[kLastDifference] = max(found[kLastDifference], at);
    const ulong ticket = mix(at, seed) << kWordIndexBits | (at - range->heap) / 8;
    if (unmoved(range, mirror) == mirror)
      found[kPickedWord] = max(found[kPickedWord], ticket);
  }
  if (action & kRefresh) {
    const bool moves = in_heap && mask == ~0ul && is_address(range, at, original, 0);
    if (differs || moves) store(at + range->distance, original + (moves ? range->distance : 0), mask);
  } else if ((action & kAdopt) && differs) {
    const bool moves = mask == ~0ul && is_address(range, at, mirror, range->distance);
    store(at, mirror - (moves ? range->distance : 0), mask);
  }
}

// The sum or the maximum.
static ulong over_warp(ulong value, bool sums) {
#pragma nounroll
  for (int lanes = 16; lanes != 0; lanes /= 2) {
    const ulong other = (ulong)(uint)__nvvm_shfl_sync_bfly_i32(~0u, value >> 32, lanes, 31) << 32 |
                        (uint)__nvvm_shfl_sync_bfly_i32(~0u, value, lanes, 31);
    value = sums ? value + other : max(value, other);
  }
  return value;
}

// Compares a range with its mirror. An address counts as equal to its moved twin. It reads up to 15
// bytes outside the range, but they count for nothing. The last of `groups`, over all launches that
// share the findings, publishes those to the host and clears them.
__kernel void reconcile(ulong begin, ulong end, ulong width, ulong pitch, ulong rows,
                        ulong plane_rows, ulong heap, ulong distance, const __global uint* pages,
                        uint action, ulong seed, volatile __global ulong* findings, ulong groups,
                        volatile __global ulong* published) {
  __local ulong of_group[kFindings];
  if (get_local_id(0) < kFindings) of_group[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  const Range range = {begin, end, width, pitch, rows, plane_rows, heap, distance, pages};
  ulong found[kFindings] = {0};
  const ulong stride = 16 * get_num_groups(0) * get_local_size(0);
#pragma nounroll
  for (ulong at = (begin & ~15ul) + 16 * get_global_id(0); at < end; at += stride) {
    const ulong2 original = *(const __global ulong2*)at;
    const ulong2 mirror = *(const __global ulong2*)(at + distance);
    visit(&range, action, seed, at, original.x, mirror.x, found);
    visit(&range, action, seed, at + 8, original.y, mirror.y, found);
  }

#pragma unroll
  for (uint kind = 0; kind < kFindings; ++kind) {
    if (!__nvvm_vote_any_sync(~0u, found[kind] != 0)) continue;
    const ulong all = over_warp(found[kind], kind < kFirstDifference);
    if (get_local_id(0) % 32 != 0) continue;
    kind < kFirstDifference ? atomic_add(of_group + kind, all) : atomic_max(of_group + kind, all);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
#pragma unroll
  for (uint kind = kFinishedGroups + 1; kind < kFindings; ++kind) {
    if (of_group[kind] == 0) continue;
    kind < kFirstDifference ? atomic_add(findings + kind, of_group[kind])
                            : atomic_max(findings + kind, of_group[kind]);
  }
  __nvvm_membar_gl();
  if (atomic_add(findings + kFinishedGroups, 1) + 1 != groups) return;
  __nvvm_membar_gl();
  for (uint kind = 0; kind < kFindings; ++kind) found[kind] = findings[kind];
  for (uint kind = 0; kind < kFindings; ++kind) findings[kind] = 0;
  for (uint kind = kFinishedGroups + 1; kind < kFindings; ++kind) published[kind] = found[kind];
  __nvvm_membar_sys();
  published[kFinishedGroups] = groups;
}
