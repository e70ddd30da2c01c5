// The function that every frame passes through: a corner detector, for a core and for the GPU.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <twofold/session.h>

namespace cameras {

/// Grey values, or 1 at a corner and 0 elsewhere.
using Image = std::vector<uint8_t>;

struct Shape {
  /// Multiples of 16.
  int width = 0;
  int height = 0;

  size_t pixels() const { return static_cast<size_t>(width) * height; }
};

/// A bright box on noise. The seed decides where.
Image makeFrame(Shape shape, uint32_t seed);

Image findCorners(Shape shape, const Image& frame);

class BatchDetector {
 public:
  BatchDetector(twofold::Session& session, Shape shape, size_t largestBatch);

  /// The corners of one frame after the other, until the next call.
  std::span<const uint8_t> findCorners(const std::vector<const Image*>& frames);

 private:
  twofold::Session& session_;
  Shape shape_;
  twofold::Kernel kernel_;
  twofold::Buffer frames_;
  twofold::Buffer corners_;
  Image result_;
};

}  // namespace cameras
