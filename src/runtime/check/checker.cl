// The kernels that check a launch. They report how much they found right, never only what was
// wrong, so that a checker that did not run cannot look like agreement. Follows control_block.h.

static inline bool halted_by_earlier_launch(__global uint* control, uint epoch) {
  const uint halt = control[kHalt];
  return halt != 0 && halt != epoch;
}

static inline void note_unit(__local uint* mask, uint unit) {
  const uint bit = 1u << unit % 32;
  if ((mask[unit / 32] & bit) == 0) atomic_or(mask + unit / 32, bit);
}

// One work-item for each chunk. With an epoch of 0, each row of the grid takes a slot of its own,
// and checks the launch that left a note there, if any did.
__kernel void check_records(__global uint* control, uint slot_offset, uint epoch,
                            __global uint8* records, uint first_record, uint chunks, uint ticketed,
                            uint mask_words, uint ticks_per_microsecond) {
  __local uint masks[2 * kMaxUnits / 32];
  __local uint agreed;
  // The slot's words from kAgreedValues on.
  __local uint sums[kUnitMasks - kAgreedValues];
  __global uint* slot = control + slot_offset + get_global_id(1) * (kUnitMasks + 2 * mask_words);
  const uint chunk = get_global_id(0);
  const bool noted = epoch == 0;
  if (noted) {
    epoch = slot[kLeftEpoch];
    chunks = slot[kLeftChunks];
    first_record = slot[kLeftFirstRecord];
  }
  records += first_record;
  const bool skip = noted ? epoch == 0 : halted_by_earlier_launch(control, epoch);
  const bool unfinished = ticketed && min(slot[kTickets], slot[kTickets + 1]) < chunks;

  for (uint word = get_local_id(0); word < 2 * mask_words; word += get_local_size(0)) {
    masks[word] = 0;
  }
  for (uint word = get_local_id(0); word < kUnitMasks - kAgreedValues; word += get_local_size(0)) {
    sums[word] = 0;
  }
  if (get_local_id(0) == 0) agreed = 0;
  if (chunk == 0 && !skip) {
    slot[kToken] = epoch;
    slot[kUnfinished] = unfinished;
    if (unfinished || slot[kFirstDisputedGroup] != 0) control[kHalt] = epoch;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (chunk < chunks && !skip && !unfinished) {
    // Lanes: value sums (0, 1), address sum (2), run count (3), epoch (4), units (5, 6), clock (7).
    const uint8 first = records[chunk];
    const uint8 second = records[chunks + chunk];
    const uint highest_unit = max(max(first.s5, first.s6), max(second.s5, second.s6));
    const bool malformed = first.s3 != 1 || second.s3 != 1 || first.s4 != epoch ||
                           second.s4 != epoch || highest_unit >= 32 * mask_words;
    if (malformed || first.s0 != second.s0 || first.s1 != second.s1 || first.s2 != second.s2) {
      atomic_inc(slot + (malformed ? kChunksMalformed : kChunksDiffering));
      if (!malformed && first.s2 != second.s2) atomic_inc(slot + kChunksMisaddressed);
      atomic_max(slot + kFirstBadChunk, ~chunk);
      control[kHalt] = epoch;
    } else {
      atomic_inc(&agreed);
      atomic_add(sums, first.s0);
      atomic_add(sums + kAgreedAddresses - kAgreedValues, first.s2);
      if (chunk % kTimedChunks == 0 && ticks_per_microsecond != 0) {
        const uint gap = min(first.s7 - second.s7, second.s7 - first.s7) / ticks_per_microsecond;
        const uint decade = (gap >= 1) + (gap >= 10) + (gap >= 100) + (gap >= 1000) + (gap >= 10000);
        atomic_inc(sums + kTwinGaps - kAgreedValues + decade);
      }
      *(__global uint4*)(records + chunk) = 0;
      *(__global uint4*)(records + chunks + chunk) = 0;
    }
    if (!malformed) {
      note_unit(masks, first.s5);
      note_unit(masks, first.s6);
      note_unit(masks + mask_words, second.s5);
      note_unit(masks + mask_words, second.s6);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint word = get_local_id(0); word < 2 * mask_words; word += get_local_size(0)) {
    if (masks[word] != 0) atomic_or(slot + kUnitMasks + word, masks[word]);
  }
  for (uint word = get_local_id(0); word < kUnitMasks - kAgreedValues; word += get_local_size(0)) {
    if (sums[word] != 0) atomic_add(slot + kAgreedValues + word, sums[word]);
  }
  if (get_local_id(0) == 0 && agreed != 0) atomic_add(slot + kChunksAgreed, agreed);
}

// A group's share of two buffers: whole aligned blocks up to `blocks_end`, then single bytes.
typedef struct {
  ulong begin;
  ulong blocks_end;
  ulong end;
} Share;

static inline Share share_of(__global const uchar* one, __global const uchar* other, ulong bytes,
                             uint share_bytes) {
  Share share;
  share.begin = (ulong)get_group_id(0) * share_bytes;
  share.end = min(share.begin + share_bytes, bytes);
  const bool aligned = ((size_t)one | (size_t)other) % kBlockBytes == 0;
  share.blocks_end = aligned ? share.end / kBlockBytes * kBlockBytes : share.begin;
  return share;
}

__kernel void compare_buffers(__global uint* control, uint slot_offset, uint epoch,
                              __global const uchar* restrict original,
                              __global const uchar* restrict mirror, ulong bytes, uint share_bytes,
                              uint argument) {
  __global uint* slot = control + slot_offset;
  const uint bad_argument = slot[kBadArgument];
  if (halted_by_earlier_launch(control, epoch) || slot[kUnfinished] ||
      (bad_argument != 0 && bad_argument != argument + 1)) {
    return;
  }
  const Share share = share_of(original, mirror, bytes, share_bytes);
  __global const uint4* original_blocks = (__global const uint4*)(original + share.begin);
  __global const uint4* mirror_blocks = (__global const uint4*)(mirror + share.begin);
  const uint blocks = (share.blocks_end - share.begin) / kBlockBytes;
  uint4 difference = 0;
#pragma unroll 4
  for (uint block = get_local_id(0); block < blocks; block += get_local_size(0)) {
    difference |= original_blocks[block] ^ mirror_blocks[block];
  }
  uchar byte_difference = 0;
  for (ulong at = share.blocks_end + get_local_id(0); at < share.end; at += get_local_size(0)) {
    byte_difference |= original[at] ^ mirror[at];
  }

  if (any(difference != 0) || byte_difference != 0) {
    // The first of this work-item's own.
    ulong at = share.blocks_end + get_local_id(0);
    if (any(difference != 0)) {
      uint block = get_local_id(0);
      while (block + get_local_size(0) < blocks && !any(original_blocks[block] != mirror_blocks[block])) {
        block += get_local_size(0);
      }
      at = share.begin + (ulong)block * kBlockBytes;
    } else {
      while (at + get_local_size(0) < share.end && original[at] == mirror[at]) at += get_local_size(0);
    }
    slot[kBadArgument] = argument + 1;
    atomic_max(slot + kFirstBadBlock, ~(uint)(at / kBlockBytes));
    control[kHalt] = epoch;
  }
  if (get_local_id(0) == 0) {
    if (get_group_id(0) == 0) slot[kToken] = epoch;
    atomic_add(slot + kBlocksCompared, (share.end - share.begin + kBlockBytes - 1) / kBlockBytes);
  }
}

// A kernel rather than the driver's copy, because it must not run while a launch is unfinished.
__kernel void refresh_mirror(__global uint* control, __global const uchar* restrict original,
                             __global uchar* restrict mirror, ulong offset, ulong bytes,
                             uint share_bytes) {
  if (control[kHalt] != 0) return;
  original += offset;
  mirror += offset;
  const Share share = share_of(original, mirror, bytes, share_bytes);
  __global const uint4* original_blocks = (__global const uint4*)(original + share.begin);
  __global uint4* mirror_blocks = (__global uint4*)(mirror + share.begin);
  const uint blocks = (share.blocks_end - share.begin) / kBlockBytes;
#pragma unroll 4
  for (uint block = get_local_id(0); block < blocks; block += get_local_size(0)) {
    mirror_blocks[block] = original_blocks[block];
  }
  for (ulong at = share.blocks_end + get_local_id(0); at < share.end; at += get_local_size(0)) {
    mirror[at] = original[at];
  }
}

// The same for the pages that a launch's atomics hit. The buffer starts `start` bytes into the heap,
// at a multiple of a block, and may be copied to the end of its last block.
__kernel void refresh_atomics(__global uint* control, uint slot_offset,
                              __global const uint4* restrict original,
                              __global uint4* restrict mirror, ulong start, ulong bytes) {
  __global uint* slot = control + slot_offset;
  if (control[kHalt] != 0) return;
  const ulong begin = max((ulong)~slot[kFirstAtomicPage] << kPageShift, start);
  const ulong end = min((ulong)slot[kEndAtomicPage] << kPageShift, start + bytes);
  const ulong step = get_num_groups(0) * get_local_size(0) * kBlockBytes;
  for (ulong at = begin + get_global_id(0) * kBlockBytes; at < end; at += step) {
    mirror[(at - start) / kBlockBytes] = original[(at - start) / kBlockBytes];
  }
}
