#include <twofold/image/file_pixels.h>

#include "vision/image/codec.h"

namespace twofold::image::detail {

std::vector<uint8_t> readPixels(const std::string& path, int channels, Size& size) {
  codec::Picture picture = codec::readPicture(path, channels);
  size = {picture.width, picture.height};
  return std::move(picture.bytes);
}

void writePixels(const std::string& path, int channels, Size size, std::vector<uint8_t> pixels,
                 int jpegQuality) {
  codec::writePicture(path, {size.width, size.height, channels, std::move(pixels)}, jpegQuality);
}

}  // namespace twofold::image::detail
