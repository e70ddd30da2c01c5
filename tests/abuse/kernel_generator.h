// Random kernels that have no race and no undefined behaviour, so that all correct runs agree.
#pragma once

#include <cstdint>
#include <string>

#include <twofold/session.h>

namespace twofold::test {

enum class Dialect : uint8_t { OpenCl, Cuda };

/// Each work-item owns so many words of each buffer.
inline constexpr size_t kRowWords = 8;

/// The kernel `generated(in, out, data, alias, cells, bins, uint number, local scratch)`. Of its
/// buffers, `out`, `data` and `alias` may be the same one. `scratch` holds a word for each item.
struct GeneratedKernel {
  std::string source(Dialect dialect) const;

  std::string statements;
  Range range;
  // What gives a scheme a right to refuse it, or to fall back.
  bool usesAtomicResult = false;
  bool mixesAtomics = false;
  bool usesWarp = false;
};

/// The same seed gives the same kernel with any compiler and library. One for OpenCL also has a
/// source in CUDA.
GeneratedKernel generateKernel(uint64_t seed, Dialect dialect);

}  // namespace twofold::test
