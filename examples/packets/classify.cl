// Finds a packet's first rule by aggregated bit vectors. Each byte of its addresses, its protocol
// and each of its ports selects a row that has a bit for every rule which accepts that value.
// Similar rules lie in the same block of 128, and a row ends in a bit for each block that is not
// empty, so that few blocks are read: on a GPU each is a long wait.

typedef struct {
  uint blocks;
  // These count ulongs. The rows follow the index of the rule behind each bit.
  uint rowLength;
  uint firstRow;
  uint unused;
  // Ports that the same rules accept share a row. These follow the 9 * 256 rows of the bytes.
  uint sourcePortRows[65536];
  uint destinationPortRows[65536];
} Tables;

#define LOWEST_BIT(word) (63 - (uint)clz((word) & -(word)))

void classify(__global const uint4* packet, __global uint* rule, __global const Tables* tables) {
  const uint blocks = tables->blocks;
  const uint length = tables->rowLength;
  __global const uint* ruleOfBit = (__global const uint*)(tables + 1);
  __global const ulong* words = (__global const ulong*)tables + tables->firstRow;
  const uint4 fields = *packet;
  uint rows[11];
#pragma unroll
  for (uint byte = 0; byte < 4; ++byte) {
    rows[byte] = byte * 256 + (fields.x >> 8 * byte & 255);
    rows[4 + byte] = (4 + byte) * 256 + (fields.y >> 8 * byte & 255);
  }
  rows[8] = 8 * 256 + (fields.w & 255);
  rows[9] = tables->sourcePortRows[fields.z & 0xffff];
  rows[10] = tables->destinationPortRows[fields.z >> 16];

  uint first = 0xffffffff;
  uint part = 0;
  do {
    // Without the ports, whose rows are not known yet.
    ulong candidates = ~(ulong)0;
#pragma unroll
    for (uint field = 0; field < 9; ++field)
      candidates &= words[rows[field] * length + 2 * blocks + part];
    for (; candidates != 0; candidates &= candidates - 1) {
      const uint block = 64 * part + LOWEST_BIT(candidates);
      ulong2 bits = ~(ulong2)0;
#pragma unroll
      for (uint field = 0; field < 11; ++field)
        bits &= ((__global const ulong2*)(words + rows[field] * length))[block];
      if ((bits.x | bits.y) == 0) continue;
      const uint found =
          ruleOfBit[128 * block + (bits.x != 0 ? LOWEST_BIT(bits.x) : 64 + LOWEST_BIT(bits.y))];
      first = min(first, found);
    }
  } while (64 * ++part < blocks);
  *rule = first;
}
