// What the client and its kernels share.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CLIENT_BOTH_SIDES __host__ __device__
#else
#define CLIENT_BOTH_SIDES
#endif

namespace client {

/// Holds its pointers behind padding.
struct Span {
  uint8_t step;
  uint32_t* begin;
  uint32_t* end;
};

template <class Real>
CLIENT_BOTH_SIDES uint64_t bitsOf(Real value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

/// Ordinary arithmetic of every width, all of it exactly defined, so that host and device agree.
CLIENT_BOTH_SIDES inline uint32_t mix(uint32_t a, uint32_t b) {
  const auto x = static_cast<int32_t>(a);
  const auto y = static_cast<int16_t>(b | 2) & ~1;
  const uint64_t wide = uint64_t{a} * b;
  const float single = static_cast<float>(x) / 1024;
  const double twice = static_cast<double>(wide) / y;
  const uint64_t parts[] = {static_cast<uint64_t>(x / y),
                            static_cast<uint64_t>(x % y),
                            static_cast<uint64_t>(static_cast<int8_t>(a) >> (b % 8)),
                            static_cast<uint64_t>(x < y ? x : y),
                            a << (b % 32) | a >> (32 - b % 32) % 32,
                            wide / 7 + wide % (b | 1),
                            static_cast<uint64_t>(static_cast<int64_t>(wide) >> (a % 64)),
                            bitsOf(fmaf(single, single, static_cast<float>(y))),
                            bitsOf(sqrtf(fabsf(single))),
                            bitsOf(floorf(single)),
                            static_cast<uint64_t>(static_cast<int32_t>(single)),
                            bitsOf(fma(twice, 0.3, 1.0)),
                            bitsOf(sqrt(fabs(twice))),
                            bitsOf(static_cast<float>(fmin(twice, 1e12)))};
  uint64_t hash = 0;
  for (const uint64_t part : parts) hash = (hash ^ hash >> 29 ^ part) * 0x9E3779B97F4A7C15;
  return hash >> 32;
}

}  // namespace client
