// The kernels of replayer.h. They run only on CUDA, and need replay_layout.h and address_windows.cl.

// Each kernel goes through the vectors of all extents. `row` and `at` say where it is.
#define FOR_EACH_VECTOR(slot, extents)                                                     \
  __local ulong rows[kMostExtents * kColumns];                                             \
  for (uint word = get_local_id(0); word < (extents) * kColumns; word += get_local_size(0)) \
    rows[word] = (slot)[kRows + word];                                                     \
  barrier(CLK_LOCAL_MEM_FENCE);                                                            \
  _Pragma("nounroll") for (const __local ulong* row = rows; row < rows + (extents) * kColumns; \
                           row += kColumns)                                                \
  _Pragma("nounroll") for (ulong at = kVectorBytes * get_global_id(0); at < row[kBytes];   \
                           at += kVectorBytes * get_num_groups(0) * get_local_size(0))

// What lies behind the extent's end reads as zeros.
static inline __attribute__((always_inline)) ulong2 load(const __local ulong* row, uint column,
                                                         ulong at) {
  if (at + kVectorBytes <= row[kBytes]) return *(const __global ulong2*)(row[column] + at);
  ulong2 vector = 0;
#pragma nounroll
  for (uint byte = 0; at + byte < row[kBytes]; ++byte) {
    const ulong value = (ulong)*(const __global uchar*)(row[column] + at + byte) << byte % 8 * 8;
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

static inline __global uint* result_at(const __local ulong* row, ulong at) {
  return (__global uint*)row[kResults] + at / kVectorBytes;
}

__kernel void take_inputs(__global ulong* slot, uint extents, ADDRESS_WINDOWS,
                          uint seeks_unaligned) {
  FOR_EACH_VECTOR(slot, extents) {
    const ulong2 vector = load(row, kInProgram, at);
    *(__global ulong2*)(row[kInputs] + at) = vector;
    if (is_in_windows(WINDOWS, vector.x) || is_in_windows(WINDOWS, vector.y) ||
        (seeks_unaligned &&
         (holds_unaligned_address(WINDOWS, vector.x, vector.y) ||
          holds_unaligned_address(WINDOWS, vector.y, load(row, kInProgram, at + kVectorBytes).x)))) {
      slot[kHoldsAddresses] = 1;
    }
  }
}

__kernel void take_results(const __global ulong* slot, uint extents) {
  FOR_EACH_VECTOR(slot, extents) { *result_at(row, at) = hash_of(load(row, kInProgram, at)); }
}

__kernel void restore_inputs(const __global ulong* slot, uint extents) {
  FOR_EACH_VECTOR(slot, extents) { *(__global ulong2*)(row[kInRing] + at) = load(row, kInputs, at); }
}

// `flip` is a planted fault in the first word.
__kernel void compare_results(__global ulong* slot, uint extents, ulong flip) {
  __local ulong of_group[kDifferenceWords];
  if (get_local_id(0) < kDifferenceWords) of_group[get_local_id(0)] = 0;
  ulong changed = 0, unchanged = 0, digest = 0;
  FOR_EACH_VECTOR(slot, extents) {
    ulong2 result = load(row, kInRing, at);
    if (row == rows && at == 0) result.x ^= flip;
    const uint hash = hash_of(result);
    if (hash == *result_at(row, at)) continue;
    hash == hash_of(load(row, kInputs, at)) ? ++unchanged : ++changed;
    const ulong place = (row[kInProgram] + at) * 0x9e3779b97f4a7c15ul ^ hash;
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
    slot[kDifferences + get_group_id(0) * kDifferenceWords + word] = of_group[word];
  slot[kDiffers] = 1;
}

// Run again, the blocks of a launch mostly land on the same units. Each group of this takes a whole
// unit and leaves it after a random time, so that the next kernel's land elsewhere.
__kernel void stagger(uint seed) {
  uint hash = ((twofold_unit() / 2 + 1) * 2654435761u ^ seed) * 2246822519u;
  hash = (hash ^ hash >> 15) * 3266489917u >> 16;
  const uint cycles = 20000 + hash % 20000;
  const uint start = __nvvm_read_ptx_sreg_clock();
#pragma nounroll
  for (uint round = 0; round < cycles && __nvvm_read_ptx_sreg_clock() - start < cycles; ++round) {
  }
}
