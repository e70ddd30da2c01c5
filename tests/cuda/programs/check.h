// What the test programs share. Each prints its results to stdout, the same on every run.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_runtime.h>

namespace check {

inline void require(bool condition, const char* what, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "line %d: FAILED: %s\n", line, what);
  std::exit(1);
}

inline void ok(cudaError_t error, int line = __builtin_LINE()) {
  require(error == cudaSuccess, cudaGetErrorString(error), line);
}

inline void skipWithoutGpu() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) return;
  std::puts("this needs a CUDA device");
  std::exit(77);
}

template <class Value>
Value* toDevice(const std::vector<Value>& values) {
  Value* copy = nullptr;
  ok(cudaMalloc(&copy, values.size() * sizeof(Value)));
  ok(cudaMemcpy(copy, values.data(), values.size() * sizeof(Value), cudaMemcpyHostToDevice));
  return copy;
}

template <class Value>
std::vector<Value> toHost(const Value* values, size_t count) {
  std::vector<Value> copy(count);
  ok(cudaGetLastError());
  ok(cudaMemcpy(copy.data(), values, count * sizeof(Value), cudaMemcpyDeviceToHost));
  return copy;
}

/// Evenly spread, and the same on every run.
inline uint32_t scrambled(size_t index) { return static_cast<uint32_t>(index * 2654435761U) >> 8; }

template <class Value>
void printDigest(const char* name, const std::vector<Value>& values) {
  uint32_t digest = 2166136261;
  const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
  for (size_t at = 0; at < values.size() * sizeof(Value); ++at)
    digest = (digest ^ bytes[at]) * 16777619;
  std::printf("%s %08x\n", name, digest);
}

}  // namespace check
