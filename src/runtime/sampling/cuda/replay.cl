// The kernels of replayer.h. They run only on CUDA, and need replay_layout.h and address_windows.cl.

// The rows of up to kMostRows extents, by column; unused ones have no bytes. From the host's memory
// they would take each kernel 20 µs to read, and as one structure they would be copied to the stack.
#define TABLE \
  ulong8 all_bytes, ulong8 all_in_program, ulong8 all_inputs, ulong8 all_results, ulong8 all_in_ring

static inline __attribute__((always_inline)) ulong pick(ulong8 column, uint extent) {
  ulong picked = 0;
#pragma unroll
  for (uint index = 0; index < kMostRows; ++index) picked = index == extent ? column[index] : picked;
  return picked;
}

#define ROW(extent)                                                                      \
  (struct Row){pick(all_bytes, extent), pick(all_in_program, extent),                    \
               pick(all_inputs, extent), pick(all_results, extent), pick(all_in_ring, extent)}

// Each kernel goes through the vectors of all extents. `row` and `at` say where it is.
#define FOR_EACH_VECTOR                                                                  \
  uint extent = 0;                                                                       \
  _Pragma("nounroll") for (struct Row row = ROW(0); row.bytes != 0;                      \
                           ++extent, row = ROW(extent))                                  \
  _Pragma("nounroll") for (ulong at = kVectorBytes * get_global_id(0); at < row.bytes;   \
                           at += kVectorBytes * get_num_groups(0) * get_local_size(0))

// What lies behind the extent's end reads as zeros.
static inline __attribute__((always_inline)) ulong2 load(ulong start, ulong bytes, ulong at) {
  if (at + kVectorBytes <= bytes) return *(const __global ulong2*)(start + at);
  ulong2 vector = 0;
#pragma nounroll
  for (uint byte = 0; at + byte < bytes; ++byte) {
    const ulong value = (ulong)*(const __global uchar*)(start + at + byte) << byte % 8 * 8;
    vector.x |= byte < 8 ? value : 0;
    vector.y |= byte < 8 ? 0 : value;
  }
  return vector;
}

static inline uint hash_of(ulong2 vector) {
  ulong hash = (vector.x + 1) * 0x9e3779b97f4a7c15ul;
  hash = (hash ^ hash >> 32 ^ vector.y) * 0xd6e8feb86659fd93ul;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ul >> 32;
}

static inline __global uint* result_at(ulong results, ulong at) {
  return (__global uint*)results + at / kVectorBytes;
}

__kernel void take_inputs(TABLE, __global ulong* slot, ADDRESS_WINDOWS, uint seeks_unaligned) {
  FOR_EACH_VECTOR {
    const ulong2 vector = load(row.inProgram, row.bytes, at);
    *(__global ulong2*)(row.inputs + at) = vector;
    if (is_in_windows(WINDOWS, vector.x) || is_in_windows(WINDOWS, vector.y) ||
        (seeks_unaligned &&
         (holds_unaligned_address(WINDOWS, vector.x, vector.y) ||
          holds_unaligned_address(WINDOWS, vector.y,
                                  load(row.inProgram, row.bytes, at + kVectorBytes).x)))) {
      slot[kHoldsAddresses] = 1;
    }
  }
}

__kernel void take_results(TABLE) {
  FOR_EACH_VECTOR { *result_at(row.results, at) = hash_of(load(row.inProgram, row.bytes, at)); }
}

__kernel void restore_inputs(TABLE) {
  FOR_EACH_VECTOR { *(__global ulong2*)(row.inRing + at) = load(row.inputs, row.bytes, at); }
}

// `flip` is a planted fault in the word at `flipped`.
__kernel void compare_results(TABLE, __global ulong* slot, ulong flipped, ulong flip) {
  __local ulong of_group[kDifferenceWords];
  if (get_local_id(0) < kDifferenceWords) of_group[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  ulong changed = 0, unchanged = 0, digest = 0;
  FOR_EACH_VECTOR {
    const uint expected = *result_at(row.results, at);
    ulong2 result = load(row.inRing, row.bytes, at);
    if (row.inRing + at == flipped) result.x ^= flip;
    const uint hash = hash_of(result);
    if (hash == expected) continue;
    hash == hash_of(load(row.inputs, row.bytes, at)) ? ++unchanged : ++changed;
    const ulong place = (row.inProgram + at) * 0x9e3779b97f4a7c15ul ^ hash;
    const ulong mixed = (place ^ place >> 32) * 0xd6e8feb86659fd93ul;
    digest += mixed ^ mixed >> 29;
  }
  if (changed + unchanged != 0) {
    atomic_add(of_group + kChanged, changed);
    atomic_add(of_group + kUnchanged, unchanged);
    atomic_add(of_group + kDigest, digest);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0 || of_group[kChanged] + of_group[kUnchanged] == 0) return;
  for (uint word = 0; word < kDifferenceWords; ++word)
    slot[kDifferences + get_group_id(0) * kDifferenceWords + word] += of_group[word];
  slot[kDiffers] = 1;
}

// Run again, the blocks of a launch mostly land on the same units. Each group of this takes a whole
// unit and leaves it after a random time, so that the next kernel's land elsewhere.
__kernel void stagger(uint seed) {
#if __CUDA_ARCH__ >= 900
  __asm__ volatile("griddepcontrol.launch_dependents;");
#endif
  uint hash = ((twofold_unit() / 2 + 1) * 2654435761u ^ seed) * 2246822519u;
  hash = (hash ^ hash >> 15) * 3266489917u >> 16;
  const uint cycles = 20000 + hash % 20000;
  const uint start = __nvvm_read_ptx_sreg_clock();
#pragma nounroll
  for (uint round = 0; round < cycles && __nvvm_read_ptx_sreg_clock() - start < cycles; ++round) {
  }
}
