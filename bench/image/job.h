// A case of the suite image, as the modules for OpenCV and Halide get it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <twofold/error.h>

namespace twofold::bench {

enum class Pipeline : uint8_t {
  FillNumber,
  FillColour,
  Copy,
  Add,
  Multiply,
  Divide,
  And,
  AbsDiff,
  Min,
  Max,
  Brighten,
  Desaturate,
  Downsample,
  Box3,
  Box5,
  Box9,
  Gaussian5,
  UnsharpRgb,
  UnsharpYCrCb,
};

inline constexpr float kBrightening = 1.5F;
inline constexpr float kSharpening = 1.5F;

/// Interleaved RGB.
struct Plane {
  void* data;
  int width, height;
  int64_t stride;
};

struct Job {
  Pipeline pipeline;
  bool isFloat;
  Plane first, second, output;
  int threads;
};

/// What a module exports under the name `twofoldPrepare`. It sets `run`, which blocks.
using Prepare = void(const Job& job, std::function<void()>& run);

}  // namespace twofold::bench

extern "C" TWOFOLD_API twofold::bench::Prepare twofoldPrepare;
