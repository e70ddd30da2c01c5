#include "governor/cameras.h"

#include <twofold/image/filters.h>
#include <twofold/image/operators.h>
#include <twofold/image/resize.h>

namespace governed {
namespace {

using namespace twofold;
using governor::Resolution;

// Together they are larger than a GPU's cache, as real frames would be.
constexpr int kStoredFrames = 8;
constexpr int kChannels = 3;
constexpr int kNoise = 16;

image::Size sizeOf(Resolution resolution) {
  return {static_cast<int>(resolution.width), static_cast<int>(resolution.height)};
}

// A ramp from left to right, whatever the width.
int sceneAt(size_t channelIndex, uint32_t width) {
  return static_cast<int>(48 + 160 * (channelIndex / kChannels % width) / width);
}

}  // namespace

Cameras::Cameras(Resolution sensor)
    : resolution_(sensor), scaled_(context_, sizeOf(sensor)), result_(context_, sizeOf(sensor)) {
  std::vector<uint8_t> pixels(size_t{kChannels} * sensor.width * sensor.height);
  uint32_t noise = 1;
  for (size_t at = 0; at < pixels.size(); ++at) {
    noise = noise * 1664525 + 1013904223;
    pixels[at] = sceneAt(at, sensor.width) + (noise >> 24) % kNoise - kNoise / 2;
  }
  for (int frame = 0; frame < kStoredFrames; ++frame)
    footage_.emplace_back(context_, sizeOf(sensor)).upload(pixels.data());
}

void Cameras::setResolution(Resolution resolution) {
  resolution_ = resolution;
  scaled_ = Picture(context_, sizeOf(resolution));
  result_ = Picture(context_, sizeOf(resolution));
}

void Cameras::process(int cameras) {
  for (int camera = 0; camera < cameras; ++camera) {
    scaled_ = resize(footage_[camera % kStoredFrames], scaled_.size());
    result_ = scaled_ + (scaled_ - image::gaussian<5>(scaled_)) * 0.5F;
  }
  context_.queue().finish();
}

void Cameras::check() const {
  const std::vector<uint8_t> pixels = result_.download();
  bool isRight = result_.size() == sizeOf(resolution_);
  for (size_t at = 0; at < pixels.size(); ++at)
    isRight &= std::abs(pixels[at] - sceneAt(at, resolution_.width)) <= 2 * kNoise;
  if (!isRight) throw Error("the result at " + resolution_.name() + " is wrong");
}

}  // namespace governed
