// Finds a packet's first rule by bit vectors. Each byte of its addresses, its protocol and each of
// its ports selects a row that has a bit for every rule which accepts that value.

typedef struct {
  // Of a row, in ulong4.
  uint length;
  uint unused[7];
  // Ports that the same rules accept share a row. These follow the 9 * 256 rows of the bytes.
  uint sourcePortRows[65536];
  uint destinationPortRows[65536];
} Tables;

#define LOWEST_BIT(word) (63 - (uint)clz((word) & -(word)))

void classify(__global const uint4* packet, __global int* rule, __global const Tables* tables) {
  const uint4 fields = *packet;
  __global const ulong4* rows = (__global const ulong4*)(tables + 1);
  const uint length = tables->length;
  const uint sourcePortRow = tables->sourcePortRows[fields.z & 0xffff];
  const uint destinationPortRow = tables->destinationPortRows[fields.z >> 16];
  int first = -1;
  for (uint part = 0; part < length && first < 0; ++part) {
    ulong4 bits = rows[sourcePortRow * length + part] & rows[destinationPortRow * length + part] &
                  rows[(8 * 256 + (fields.w & 255)) * length + part];
#pragma unroll
    for (uint byte = 0; byte < 4; ++byte) {
      bits &= rows[(byte * 256 + (fields.x >> 8 * byte & 255)) * length + part] &
              rows[((4 + byte) * 256 + (fields.y >> 8 * byte & 255)) * length + part];
    }
    if (bits.w != 0) first = 256 * part + 192 + LOWEST_BIT(bits.w);
    if (bits.z != 0) first = 256 * part + 128 + LOWEST_BIT(bits.z);
    if (bits.y != 0) first = 256 * part + 64 + LOWEST_BIT(bits.y);
    if (bits.x != 0) first = 256 * part + LOWEST_BIT(bits.x);
  }
  *rule = first;
}
