#include "flow/flow.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"

namespace twofold {
namespace embedded {
std::string_view flowSource();
std::string_view flowPtx();
}  // namespace embedded

namespace flow {
namespace {

constexpr size_t kGroupWidth = 32;
constexpr size_t kGroupHeight = 8;
constexpr size_t kVectorPixels = 4;

size_t roundUp(size_t number, size_t step) { return divideRoundingUp(number, step) * step; }

/// Repeats the last column and row, or drops some.
Image withSize(const Image& image, size_t width, size_t height) {
  Image result{width, height, std::vector<float>(width * height)};
  for (size_t y = 0; y < height; ++y) {
    for (size_t x = 0; x < width; ++x) {
      result.values[y * width + x] =
          image.at(std::min(x, image.width - 1), std::min(y, image.height - 1));
    }
  }
  return result;
}

std::vector<float> waves(size_t count, float shift, float phase) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index) {
    for (const float length : {3.1F, 7.3F, 17.9F, 43.0F})
      values[index] += std::sin((static_cast<float>(index) - shift) / length + phase * length);
  }
  return values;
}

}  // namespace

bool bitIdentical(const Field& one, const Field& other) {
  const auto same = [](const Image& left, const Image& right) {
    return std::ranges::equal(std::as_bytes(std::span(left.values)),
                              std::as_bytes(std::span(right.values)));
  };
  return same(one.u, other.u) && same(one.v, other.v);
}

Image synthesiseFrame(size_t width, size_t height, float right, float down) {
  const std::vector<float> columns = waves(width, right, 1);
  Image frame{width, height};
  frame.values.reserve(width * height);
  for (const float row : waves(height, down, 2)) {
    for (const float column : columns) frame.values.push_back(0.5F + (row + column) / 16);
  }
  return frame;
}

OpticalFlow::OpticalFlow(Session& session, const Image& first, const Image& second,
                         const Parameters& parameters)
    : session_(&session),
      width_(first.width),
      height_(first.height),
      paddedWidth_(roundUp(width_, kVectorPixels << (parameters.levels - 1))),
      paddedHeight_(roundUp(height_, size_t{1} << (parameters.levels - 1))),
      flow_{createImage(0), createImage(0)} {
  const Kernel shrink = kernelNamed("shrink");
  const Kernel clear = kernelNamed("clear");
  const Kernel enlarge = kernelNamed("enlarge");
  const Kernel warp = kernelNamed("warp");
  const Kernel derive = kernelNamed("derive");
  const Kernel relax = kernelNamed("relax");
  const std::vector<Buffer> firsts = addPyramid(first, shrink, parameters.levels);
  const std::vector<Buffer> seconds = addPyramid(second, shrink, parameters.levels);
  // All levels share these.
  std::vector<Buffer> next{createImage(0), createImage(0)};
  const Buffer warped = createImage(0);
  const Buffer dx = createImage(0);
  const Buffer dy = createImage(0);
  const Buffer dt = createImage(0);

  for (uint32_t level = parameters.levels; level-- > 0;) {
    const Range pixels = rangeOf(level);
    const int32_t width = widthOf(level);
    const int32_t height = heightOf(level);
    for (const size_t axis : {0U, 1U}) {
      launches_.push_back(
          level == parameters.levels - 1
              ? Launch{clear, pixels, {next[axis], width, height}}
              : Launch{enlarge, pixels, {flow_[axis], next[axis], width / 2, height / 2}});
    }
    flow_.swap(next);
    for (uint32_t round = 0; round < parameters.warps; ++round) {
      launches_.push_back(
          {warp, pixels, {seconds[level], flow_[0], flow_[1], warped, width, height}});
      launches_.push_back(
          {derive, pixels, {firsts[level], warped, flow_[0], flow_[1], dx, dy, dt, width, height}});
      for (uint32_t iteration = 0; iteration < parameters.iterations; ++iteration) {
        launches_.push_back({relax,
                             rangeOf(level, kVectorPixels),
                             {dx, dy, dt, flow_[0], flow_[1], next[0], next[1], width, height,
                              parameters.smoothness}});
        flow_.swap(next);
      }
    }
  }
}

Kernel OpticalFlow::kernelNamed(const char* name) const {
  const bool ptx = session_->deviceName().ends_with("(CUDA)");
  return session_->createKernel(std::string(ptx ? embedded::flowPtx() : embedded::flowSource()),
                                name);
}

Buffer OpticalFlow::createImage(uint32_t level) const {
  return session_->createBuffer((paddedWidth_ >> level) * (paddedHeight_ >> level) * sizeof(float));
}

Buffer OpticalFlow::upload(const Image& frame) const {
  const Image padded = withSize(frame, paddedWidth_, paddedHeight_);
  Buffer buffer = createImage(0);
  session_->write(buffer, std::as_bytes(std::span(padded.values)));
  return buffer;
}

Range OpticalFlow::rangeOf(uint32_t level, size_t pixelsPerItem) const {
  return {{roundUp((paddedWidth_ >> level) / pixelsPerItem, kGroupWidth),
           roundUp(paddedHeight_ >> level, kGroupHeight)},
          {kGroupWidth, kGroupHeight}};
}

std::vector<Buffer> OpticalFlow::addPyramid(const Image& frame, const Kernel& shrink,
                                            uint32_t levels) {
  std::vector<Buffer> pyramid{upload(frame)};
  for (uint32_t level = 1; level < levels; ++level) {
    pyramid.push_back(createImage(level));
    launches_.push_back(
        {shrink,
         rangeOf(level),
         {pyramid[level - 1], pyramid[level], widthOf(level - 1), heightOf(level - 1)}});
  }
  return pyramid;
}

void OpticalFlow::launch() const {
  for (const auto& [kernel, range, arguments] : launches_)
    session_->launch(kernel, range, arguments);
}

LaunchSequence OpticalFlow::sequence() const {
  LaunchSequence sequence(*session_);
  for (const auto& [kernel, range, arguments] : launches_) sequence.add(kernel, range, arguments);
  return sequence;
}

Field OpticalFlow::takeResult() const {
  const auto take = [&](const Buffer& buffer) {
    Image padded{paddedWidth_, paddedHeight_, std::vector<float>(paddedWidth_ * paddedHeight_)};
    session_->read(buffer, std::as_writable_bytes(std::span(padded.values)));
    Image result = withSize(padded, width_, height_);
    std::ranges::fill(padded.values, -1.0F);
    session_->write(buffer, std::as_bytes(std::span(padded.values)));
    return result;
  };
  return {take(flow_[0]), take(flow_[1])};
}

}  // namespace flow
}  // namespace twofold
