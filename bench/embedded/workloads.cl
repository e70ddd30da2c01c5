// Each kernel takes its data, a table that all work-items read, the output, and a size. The grid
// fits the work exactly. workloads.cpp describes the layouts.
#define PARAMETERS(Data, Result) \
  __global const Data *data, __global const uint *table, __global Result *output, uint size
#define GROUP 64

uint rotated(uint word, uint bits) { return word << bits | word >> (32 - bits); }

// SubBytes, ShiftRows and MixColumns for one column, from the four columns that feed it.
uint mixed(__local const uint *box, uint a, uint b, uint c, uint d) {
  return box[a & 255] ^ rotated(box[b >> 8 & 255], 8) ^ rotated(box[c >> 16 & 255], 16) ^
         rotated(box[d >> 24], 24);
}

// The same without MixColumns. An entry's second byte is the plain S-box.
uint substituted(__local const uint *box, uint a, uint b, uint c, uint d) {
  return (box[a & 255] >> 8 & 255) | (box[b >> 8 & 255] & 0xff00) |
         (box[c >> 16 & 255] & 0xff0000) | (box[d >> 24] << 8 & 0xff000000);
}

__kernel void aes(PARAMETERS(uint4, uint4)) {
  __local uint box[256];
  for (uint entry = get_local_id(0); entry < 256; entry += GROUP) box[entry] = table[entry];
  barrier(CLK_LOCAL_MEM_FENCE);
  __global const uint4 *keys = (__global const uint4 *)(table + 256);
  uint4 s = data[get_global_id(0)] ^ keys[0];
  for (uint round = 1; round < 10; ++round) {
    s = keys[round] ^ (uint4)(mixed(box, s.x, s.y, s.z, s.w), mixed(box, s.y, s.z, s.w, s.x),
                              mixed(box, s.z, s.w, s.x, s.y), mixed(box, s.w, s.x, s.y, s.z));
  }
  output[get_global_id(0)] =
      keys[10] ^ (uint4)(substituted(box, s.x, s.y, s.z, s.w), substituted(box, s.y, s.z, s.w, s.x),
                         substituted(box, s.z, s.w, s.x, s.y), substituted(box, s.w, s.x, s.y, s.z));
}

__kernel void count_bits(PARAMETERS(uint4, uint)) {
  uint4 bits = data[get_global_id(0)];
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
  output[get_global_id(0)] = (bits.x + bits.y + bits.z + bits.w) * 0x01010101 >> 24;
}

enum { VARIABLES = 4, ADD = VARIABLES, SUBTRACT, MULTIPLY, XOR, SYMBOLS = 32, DEPTH = 16 };

// One group runs one program, so its work-items never diverge.
__kernel void evaluate_programs(PARAMETERS(uchar, uint)) {
  __local uint errors[GROUP];
  __global const uchar *program = data + get_group_id(0) * SYMBOLS;
  uint error = 0;
  for (uint sample = get_local_id(0); sample < size; sample += GROUP) {
    uint stack[DEPTH];
    uint depth = 0, top = 0;
    for (uint place = 0; place < SYMBOLS - 1; ++place) {
      const uint symbol = program[place];
      if (symbol < VARIABLES) {
        stack[depth++] = top;
        top = table[symbol * size + sample];
      } else {
        const uint left = stack[--depth];
        top = symbol == ADD        ? left + top
              : symbol == SUBTRACT ? left - top
              : symbol == MULTIPLY ? left * top
                                   : left ^ top;
      }
    }
    const uint wanted = table[VARIABLES * size + sample];
    error += min(top > wanted ? top - wanted : wanted - top, 0xffffu);
  }
  errors[get_local_id(0)] = error;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
  for (uint other = 1; other < GROUP; ++other) error += errors[other];
  output[get_group_id(0)] = error;
}

__kernel void convolve(PARAMETERS(uchar, uint)) {
  const uint pixel = get_global_id(0);
  __global const uchar *corner = data + pixel / size * (size + 4) + pixel % size;
  uint sum = 0;
  for (uint row = 0; row < 5; ++row) {
    for (uint column = 0; column < 5; ++column)
      sum += corner[row * (size + 4) + column] * table[row * 5 + column];
  }
  output[pixel] = sum;
}

// Aho-Corasick without failure links: each work-item walks the trie from its own position.
__kernel void match_patterns(PARAMETERS(uchar, uint)) {
  uint state = 0, longest = 0;
  for (uint place = get_global_id(0); place < size; ++place) {
    const uint edge = table[state * 256 + data[place]];
    if (edge == 0) break;
    state = edge & 0xffff;
    if (edge >> 16 != 0) longest = edge >> 16;
  }
  output[get_global_id(0)] = longest;
}
