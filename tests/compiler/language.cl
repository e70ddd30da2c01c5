// Kernels that between them use the whole language. Each is large, because drivers take far longer
// to start on a kernel than to compile it. `in` holds 16 random words for each work-item, and `out`
// has room for 512.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define GROUP 32

size_t item(void) {
  return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
         get_global_id(0);
}

#define BEGIN                                   \
  global const uint* mine = in + 16 * item();   \
  global uint* next = out + 512 * item();       \
  const uint a = mine[0], b = mine[1], c = mine[2]
#define PUT(value) *next++ = (uint)(value)
#define PUT_LONG(value) PUT(fold(value))
// Which NaN an operation returns is not defined.
#define PUT_FLOAT(value) PUT(bits(value))
#define PUT4(value) vstore4(as_uint4(value), 0, next), next += 4

uint fold(ulong value) { return (uint)value + 31 * (uint)(value >> 32); }
uint bits(float value) { return isnan(value) ? 1 : as_uint(value); }
// In [1, 2), with a full mantissa, so that every rounding shows.
float real(uint word) { return as_float(word >> 9 | 0x3f800000); }
float4 real4(uint4 words) { return as_float4(words >> 9 | 0x3f800000); }

#define INTEGER_OPERATORS(T)                                                     \
  {                                                                              \
    T x = (T)((ulong)a << 32 | b), y = (T)((ulong)b << 29 | c), d = (y & ~2) | 1; \
    PUT_LONG((T)((ulong)x * y) ^ (T)((ulong)x - y));                             \
    PUT_LONG(x / d + (ulong)(x % d));                                            \
    PUT_LONG((ulong)(x >> c) ^ (T)(x << b) ^ (T)~y);                             \
    PUT((x < y) + 2 * (x >= (T)-100) + 4 * !x + 8 * (x == (T)200));              \
    PUT_LONG(abs(x) ^ (ulong)add_sat(x, y) ^ mul_hi(x, y) ^ rotate(x, y) ^ clz(x)); \
    PUT_FLOAT((float)x);                                                         \
    x >>= 1;                                                                     \
    x++;                                                                         \
    PUT_LONG(c & 1 ? x : min(x, y));                                             \
  }

kernel void integers(global const uint* in, global uint* out) {
  BEGIN;
  INTEGER_OPERATORS(char)
  INTEGER_OPERATORS(uchar)
  INTEGER_OPERATORS(short)
  INTEGER_OPERATORS(ushort)
  INTEGER_OPERATORS(int)
  INTEGER_OPERATORS(uint)
  INTEGER_OPERATORS(long)
  INTEGER_OPERATORS(ulong)
  PUT((a & 1 ? INT_MIN : INT_MAX) >> 3);
  PUT_LONG((b & 1 ? LONG_MIN : -5000000000L) / 3);
  const bool odd = a & 1, big = b > 0x80000000u;
  PUT(odd + 2 * (odd ^ big) + 4 * (!odd && big) + 8 * (odd || !big) - (odd == big));
  PUT(mad24((int)(a & 0xfff), -7, (int)(b >> 8)) + popcount(c) + upsample((ushort)a, (ushort)b));
}

float product(float x, float y) { return x * y; }

kernel void floats(global const uint* in, global uint* out) {
  BEGIN;
  const float w = real(a), x = real(b), y = -real(c), z = real(mine[3]);
  const float maybeNan = a & 3 ? x : as_float(0x7fc00000 | b);
  PUT((maybeNan < w) + 2 * !(maybeNan >= w) + 4 * (maybeNan != maybeNan) +
      8 * islessgreater(maybeNan, z));
  if (!(maybeNan > w)) PUT(1);
  int steps = 0;
  for (float up = 1.0f; !(up >= maybeNan) && steps < 9; up += 0.125f) ++steps;
  PUT(steps);
  PUT_FLOAT(w / x);
  PUT_FLOAT(a & 1 ? -0.0f : 1e-40f);
  PUT_FLOAT(b & 1 ? -INFINITY : FLT_MAX);
  PUT_FLOAT(c & 1 ? 0.1f : 16777216.0f);
  PUT((int)(y * 1000) + (uchar)(x * 100) + (long)(y * 1e12f) + convert_char_sat_rte(y * 90));
  PUT_FLOAT(sqrt(x));
  PUT_FLOAT(fma(w, x, y));
  PUT_FLOAT(exp(y));
  PUT_FLOAT(clamp(w, 1.25f, 1.5f));
  float second;
  int exponent;
  PUT_FLOAT(sincos(x, &second));
  PUT_FLOAT(second);
  PUT_FLOAT(frexp(w * 100, &exponent));
  PUT(exponent);
  const float fraction = fract(z * 7, (global float*)next++);
  PUT_FLOAT(fraction);
  vstore_half(x, 0, (global half*)next);
  vstore_half_rtz(y, 1, (global half*)next++);
  PUT_FLOAT(vload_half(3, (global const half*)mine));
#ifdef cl_khr_fp64
  const double wide = (double)w / 3 - 0.1;
  PUT_LONG(as_ulong(wide));
  PUT_FLOAT((float)(wide / 1e300 / 1e-310));
  PUT_LONG((long)(wide * -1e15));
#endif
}

// The driver may fuse any of these, and must choose as it did for the source. No two share a
// product, which would tie their choices together.
kernel void contraction(global const uint* in, global uint* out) {
  BEGIN;
  float v[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) v[i] = real(mine[i]);
  PUT_FLOAT(v[0] * v[1] + v[2]);
  PUT_FLOAT(v[2] - v[0] * v[3]);
  PUT_FLOAT(v[0] * v[4] - v[1] * v[2]);
  PUT_FLOAT(v[1] * v[3] + v[0] * v[5] + v[2] * v[6]);
  PUT_FLOAT(-(v[0] * v[7]) + v[8]);
  const float apart = v[0] * v[9];
  PUT_FLOAT(apart + v[10]);
  float sum = v[1] * v[11];
  sum += v[2] * v[12];
  PUT_FLOAT(sum);
  const float first = v[3] * v[13];
  PUT_FLOAT(first - v[4] * v[14]);
  PUT_FLOAT(product(v[5], v[15]) + v[6] * v[7]);
  PUT_FLOAT(v[8] * v[9] + (a & 1 ? sqrt(v[10]) : v[11]));
  PUT_FLOAT(real(mine[4]) * real(mine[9]) + real(mine[5]) * real(mine[10]));
}

kernel void no_contraction(global const uint* in, global uint* out) {
#pragma OPENCL FP_CONTRACT OFF
  BEGIN;
  PUT_FLOAT(real(a) * real(b) - real(c));
}

kernel void vectors(global const uint* in, global uint* out) {
  BEGIN;
  const uint4 u = vload4(0, mine);
  const int4 s = ((global const int4*)mine)[1];
  const float4 f = real4(u), g = real4(vload4(2, mine));
  PUT4(u.wzyx + (uint4)(1, 2, u.lo) * 3);
  PUT4((s >> 3) ^ (s / (int4)(3, -5, 7, 9)) ^ (s << as_int4(u)));
  PUT4((f < g) + 2 * (s > 0) + 4 * (u > 0x80000000u) + 8 * !(s & 1) + 16 * ((s & 2) && (s & 4)));
  PUT4(f < g ? f : -g);
  PUT4(select(s, ~s, u) + any(s < 0) + 2 * all(f > 1.1f));
  const char16 bytes = as_char16(u);
  PUT4((bytes >> (char)2) + bytes.sfedcba9876543210 * (char)3 + (bytes < (char)5));
  PUT4(as_ushort8(s) / (ushort)7 + convert_ushort8_sat(bytes.even));
  PUT4(as_long2(s) * 5 + (as_long2(u) > as_long2(s)));
  PUT4((ushort8)(0, convert_ushort4(u).s0123, (ushort)a, as_ushort2(b)));
  PUT4(shuffle2(f, g, u));
  float4 edited = f;
  edited.yw = g.xz;
  edited.z += 1;
  PUT4(edited);
  float3 three = ((global const float3*)mine)[1];
  three = real4((uint4)(as_uint3(three), 0)).xyz;
  vstore3(cross(three, f.xyz) / three.zxy, 0, (global float*)next);
  next += 4;
  ((global float4*)next)->z = dot(three, g.xyz);
  ((global uchar4*)next)[1].y = a;
  next += 4;
  vstore_half4(f, 0, (global half*)next);
  vstorea_half3(g.xyz, 1, (global half*)next);
  next += 4;
  union {
    float4 whole;
    float lanes[4];
    ushort parts[8];
  } overlay = {f};
  overlay.lanes[a & 3] = 3;
  PUT(overlay.parts[b & 7]);
  union {
    ulong whole;
    uchar3 head;
    uchar bytes[8];
  } word = {.whole = as_ulong(u.xy)};
  word.bytes[5] = c;
  PUT_LONG(word.whole + word.head.z);
}

typedef struct {
  char tag;
  int count;
  short flags;
  float2 place;
} Padded;
typedef struct __attribute__((packed)) {
  char tag;
  int count;
} Packed;
typedef struct {
  uchar red, green, blue;
} Colour;
typedef struct {
  uint words[40];
} Large;

constant float kWeights[5] = {0.1f, -2.5f, 1e-20f, 3.0f, 7.25f};
constant char kText[] = "twofold";
constant Padded kRecords[2] = {{1, -2, 3, {4.0f, 5.0f}}, {-6, INT_MIN, -8, {9.0f, 10.0f}}};
constant long kGrid[2][3] = {{1, -1, LONG_MIN}, {5000000000L, 0, 7}};

Padded advanced(Padded record, int by) {
  record.count ^= by;
  return record;
}

kernel void aggregates(global const uint* in, global uint* out) {
  BEGIN;
  const Padded record = advanced(kRecords[a & 1], b);
  PUT(record.tag + record.flags + (uint)record.count);
  PUT_FLOAT(record.place.y + kWeights[b % 5]);
  PUT_LONG(kGrid[a & 1][c % 3] ^ kText[c & 7]);
  const Packed packed = ((global const Packed*)mine)[1];
  ((global Packed*)next)[1] = packed;
  next += 3;
  Colour colour = ((global const Colour*)mine)[a & 7];
  colour.green ^= 0x55;
  *(global Colour*)next++ = colour;
  union {
    uint word;
    Colour colour;
  } pixel = {b};
  pixel.colour = ((global const Colour*)mine)[c & 7];
  pixel.word += a;
  *(global Colour*)next++ = pixel.colour;
  PUT(pixel.word);
  Large large = {{1, 2, 3}};
  large.words[a % 40] = b;
  *(global Large*)next = large;
  next += 40;
  int table[6] = {5, -4, 3, -2, 1, 0};
  table[a % 6] = c;
  const int before = table[b % 6];
  table[c % 6] = 77;
  PUT(before ^ table[b % 6]);
  global const uint* rows[3] = {mine, mine + 4, in};
  PUT(rows[a % 3][b & 3]);
  global const uint* optional = 0;
  if (a & 4) optional = mine;
  if (optional) PUT(optional[7]);
  global const uint* end = mine + 15;
  PUT(*(end - (size_t)(a & 7)) + end[-(long)(b & 7)] + (end - mine) + ((size_t)end & 15));
  // Each load must stay in front of the store that follows it.
  next[0] = a;
  next[1] = b;
  const uint old = next[c & 1];
  next[b & 1] = c;
  next[2] = old + 1;
}

kernel void control(global const uint* in, global uint* out) {
  BEGIN;
  uint x = a, y = b, z = c;
  for (uint i = 0; i < (c & 7); ++i) {
    const uint first = x;
    x = y;
    y = z;
    z = first;
  }
  PUT(x + 3 * y + 5 * z);
  uint last = 0, count = 0;
  do {
    last = count;
    count += 2;
  } while (count < (a & 15));
  PUT(last * 100 + count);
  for (x = 1, y = 1, z = 0; z < (b & 7); ++z) {
    const uint sum = x + y;
    y = y + z;
    x = sum;
  }
  PUT(x * 100 + y);
  for (int i = 0; i < 6; ++i) {
    switch ((char)(mine[i] % 9 - 2)) {
      case -2: x += 1;  // Falls through.
      case 0:
      case 1: x *= 3; break;
      case 2: continue;
      case 3: goto searched;
      default: x ^= i;
    }
    for (int j = 0; j < 4; ++j) {
      if (mine[j + i] % 7 == 0) break;
      if (mine[j + i] % 7 == 1) continue;
      if (mine[j + i] % 29 == 2) goto searched;
      x += j;
    }
    x += 100;
  }
  x = ~x;
searched:
  PUT(x);
  // A loop with two entries.
  count = b & 7;
  if (a & 1) goto middle;
top:
  y = y * 5 + 1;
middle:
  y ^= y >> 3;
  if (count-- > 0) goto top;
  PUT(y);
  if (c & 16) return;
  PUT(7);
}

kernel void groups(global const uint* in, global uint* out) {
  local uint sums[GROUP];
  local float4 tile[GROUP];
  local uint bins[4];
  BEGIN;
  const uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);
  for (uint d = 0; d < 3; ++d) {
    PUT(get_global_id(d) | get_group_id(d) << 8 | get_num_groups(d) << 16 | get_local_id(d) << 24);
  }
  PUT(get_work_dim() | get_global_size(1) << 8 | get_local_size(0) << 16);
  sums[lane] = a;
  if (lane < 4) bins[lane] = 0;
  for (uint half_ = GROUP / 2; half_ > 0; half_ /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < half_) sums[lane] += sums[lane + half_];
  }
  atomic_add(&bins[b & 3], c & 255);
  barrier(CLK_LOCAL_MEM_FENCE);
  PUT(sums[0] + bins[lane & 3]);
  event_t copied =
      async_work_group_copy(tile, (global const float4*)in + get_group_id(0), GROUP, 0);
  wait_group_events(1, &copied);
  PUT4(tile[GROUP - 1 - lane]);
  barrier(CLK_LOCAL_MEM_FENCE);
  global uint* firstOfGroup =
      out + 512 * (item() - get_local_id(0) - get_local_id(1) * get_global_size(0));
  copied = async_work_group_strided_copy(firstOfGroup + 100, sums, GROUP, 3, 0);
  wait_group_events(1, &copied);
}

// Words 0 to 2 are defined. The rest hold whatever was in padding, private and local memory.
kernel void undefined(global const uint* in, global uint* out) {
  local uint shared[GROUP];
  BEGIN;
  uint own[8];
  own[a & 7] = b;
  const uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);
  if (a & 1) shared[lane] = c;
  barrier(CLK_LOCAL_MEM_FENCE);
  PUT(own[a & 7]);
  PUT(a & 1 ? shared[lane] : 0);
  PUT(c);
  PUT(own[b & 7] + shared[lane ^ 1]);
  *(global float3*)next = (float3)(1, 2, real(a));
  Padded record;
  record.count = b;
  *(global Padded*)(next + 4) = record;
}

typedef struct {
  char step;
  long offsets[3];
} Settings;

kernel void parameters(global const uint* in, global uint* out, Settings settings, char narrow,
                       float4 wide, local uint* scratch, constant uint* table, global uint* other) {
  BEGIN;
  // Each work-item changes only its own copy. PoCL would share the parameter.
#ifndef __NV_CL_C_VERSION
  Settings own = settings;
#else
#define own settings
#endif
  own.offsets[a % 3] += own.step;
  PUT_LONG(own.offsets[b % 3] + narrow);
#undef own
  PUT_FLOAT(wide.w - wide.y);
  const uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);
  scratch[lane] = table[c & 15];
  barrier(CLK_LOCAL_MEM_FENCE);
  global uint* chosen = a & 1 ? next : other + item();
  *chosen = scratch[lane ^ 1];
}

#ifdef cl_khr_fp16
kernel void halves(global const uint* in, global uint* out) {
  BEGIN;
  const half x = real(a), y = real(b);
  const half2 pair = (half2)(x / y, 0.3h) - (half2)(y);
  PUT(as_uint(pair) + (x < y));
}
#endif

// Work-items part behind a barrier that some groups go around.
kernel void parting(global const uint* in, global uint* out) {
  local uint shared[GROUP];
  BEGIN;
  const uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);
  if (get_group_id(1) == 3) return;
  shared[lane] = a;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (b % 5 == 1) {
    next[1] = shared[lane ^ 1] >> (c & 31);
    return;
  }
  next[2] = mine[c & 15] + 3 * shared[lane ^ 2];
}
