// Pyramidal Horn-Schunck optical flow as a list of launches. It uses only Twofold's public
// interface.
#pragma once

#include <twofold/tiling.h>

namespace twofold::flow {

/// Row by row. Brightness runs from 0 to 1.
struct Image {
  size_t width = 0;
  size_t height = 0;
  std::vector<float> values;

  float at(size_t x, size_t y) const { return values[y * width + x]; }
};

/// How far each pixel of the first frame has moved in the second, to the right and down.
struct Field {
  Image u;
  Image v;
};

bool bitIdentical(const Field& one, const Field& other);

struct Parameters {
  uint32_t levels = 5;
  /// On each level.
  uint32_t warps = 2;
  /// After each warp.
  uint32_t iterations = 100;
  float smoothness = 0.01F;
};

/// A pattern with detail at all scales, moved by so many pixels.
Image synthesiseFrame(size_t width, size_t height, float right, float down);

class OpticalFlow {
 public:
  /// The frames have one size.
  OpticalFlow(Session& session, const Image& first, const Image& second,
              const Parameters& parameters);

  /// One by one, through Session::launch.
  void launch() const;
  LaunchSequence sequence() const;
  /// Gives the flow, and spoils it on the device, so that no later run can inherit it.
  Field takeResult() const;

 private:
  struct Launch {
    Kernel kernel;
    Range range;
    std::vector<Argument> arguments;
  };

  Buffer createImage(uint32_t level) const;
  Buffer upload(const Image& frame) const;
  Range rangeOf(uint32_t level, size_t pixelsPerItem = 1) const;
  int32_t widthOf(uint32_t level) const { return static_cast<int32_t>(paddedWidth_ >> level); }
  int32_t heightOf(uint32_t level) const { return static_cast<int32_t>(paddedHeight_ >> level); }
  Kernel kernelNamed(const char* name) const;
  std::vector<Buffer> addPyramid(const Image& frame, const Kernel& shrink, uint32_t levels);

  Session* session_;
  size_t width_;
  size_t height_;
  /// So that every level halves evenly, and has whole vectors in a row.
  size_t paddedWidth_;
  size_t paddedHeight_;
  std::vector<Launch> launches_;
  /// u and v.
  std::vector<Buffer> flow_;
};

}  // namespace twofold::flow
