#include "cameras/corners.h"

#include <array>
#include <random>
#include <string_view>

namespace twofold::embedded {
std::string_view cornersSource();
std::string_view cornersPtx();
}  // namespace twofold::embedded

namespace cameras {
namespace {

// Above what the noise gives, and below the box's corners.
constexpr int64_t kThreshold = int64_t{1} << 30;
constexpr int kBorder = 3;

twofold::Kernel createKernel(twofold::Session& session) {
  namespace embedded = twofold::embedded;
  const bool onCuda = session.deviceName().ends_with("(CUDA)");
  return session.createKernel(
      std::string(onCuda ? embedded::cornersPtx() : embedded::cornersSource()), "find_corners");
}

}  // namespace

Image makeFrame(Shape shape, uint32_t seed) {
  std::minstd_rand random(seed + 1);
  Image frame(shape.pixels());
  for (uint8_t& pixel : frame) pixel = random() % 32;
  const int left = shape.width / 4 + static_cast<int>(random() % (shape.width / 4));
  const int top = shape.height / 4 + static_cast<int>(random() % (shape.height / 4));
  for (int y = top; y < top + shape.height / 4; ++y) {
    for (int x = left; x < left + shape.width / 4; ++x) frame[y * shape.width + x] += 200;
  }
  return frame;
}

// A row at a time: first the sums down each column of the window, then across.
Image findCorners(Shape shape, const Image& frame) {
  const int width = shape.width;
  Image corners(shape.pixels());
  std::vector<std::array<int, 3>> columns(width);
  for (int y = kBorder; y < shape.height - kBorder; ++y) {
    for (int x = 1; x < width - 1; ++x) {
      auto& [xx, xy, yy] = columns[x] = {};
      for (int row = y - 2; row <= y + 2; ++row) {
        const uint8_t* at = &frame[row * width + x];
        const int dx = at[1] - at[-1];
        const int dy = at[width] - at[-width];
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
      }
    }
    for (int x = kBorder; x < width - kBorder; ++x) {
      std::array<int64_t, 3> sums{};
      for (int column = x - 2; column <= x + 2; ++column) {
        for (size_t part = 0; part < sums.size(); ++part) sums[part] += columns[column][part];
      }
      const auto [xx, xy, yy] = sums;
      corners[y * width + x] = xx * yy - xy * xy - (xx + yy) * (xx + yy) / 16 > kThreshold ? 1 : 0;
    }
  }
  return corners;
}

BatchDetector::BatchDetector(twofold::Session& session, Shape shape, size_t largestBatch)
    : session_(session),
      shape_(shape),
      kernel_(createKernel(session)),
      frames_(session.createBuffer(largestBatch * shape.pixels())),
      corners_(session.createBuffer(frames_.size())),
      result_(frames_.size()) {}

std::span<const uint8_t> BatchDetector::findCorners(const std::vector<const Image*>& frames) {
  for (size_t index = 0; index < frames.size(); ++index)
    session_.write(frames_, std::as_bytes(std::span(*frames[index])), index * shape_.pixels());
  const twofold::Range range{
      {static_cast<size_t>(shape_.width), static_cast<size_t>(shape_.height), frames.size()},
      {16, 16, 1}};
  session_.launch(kernel_, range, {frames_, corners_, shape_.width, shape_.height, kThreshold});
  const std::span result = std::span(result_).first(frames.size() * shape_.pixels());
  session_.read(corners_, std::as_writable_bytes(result));
  return result;
}

}  // namespace cameras
