// Cameras store a picture as the sensor lay, and note in its Exif data which way is up.
#include <algorithm>

#include "vision/image/formats.h"

namespace twofold::codec {
namespace {

constexpr uint32_t kUpright = 1;

/// Exif is a TIFF file, with the orientation in its first directory.
uint32_t orientationIn(std::string_view tiff) {
  constexpr uint32_t kTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const auto numberAt = [&](size_t offset, size_t bytes) {
    std::string digits(tiff.substr(std::min(offset, tiff.size()), bytes));
    if (tiff.starts_with("II")) std::ranges::reverse(digits);
    uint32_t number = 0;
    for (const char digit : digits) number = number << 8 | static_cast<uint8_t>(digit);
    return number;
  };
  const size_t directory = numberAt(4, 4);
  for (size_t index = 0; index < numberAt(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntryBytes;
    if (numberAt(entry, 2) == kTag) return numberAt(entry + 8, 2);
  }
  return kUpright;
}

}  // namespace

void turnUpright(Picture& picture, std::string_view tiff) {
  const uint32_t orientation = orientationIn(tiff);
  if (orientation <= kUpright || orientation > 8) return;
  // Of the stored picture.
  const bool transposes = orientation >= 5;
  const bool mirrorsX = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrorsY =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height, channels, stored] = picture;
  if (transposes) std::swap(picture.width, picture.height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      size_t column = mirrorsX ? width - 1 - x : x;
      size_t row = mirrorsY ? height - 1 - y : y;
      if (transposes) std::swap(column, row);
      std::copy_n(&stored[(size_t{1} * y * width + x) * channels], channels,
                  &picture.bytes[(row * picture.width + column) * channels]);
    }
  }
}

}  // namespace twofold::codec
