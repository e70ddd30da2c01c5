// What files.h needs of the library Twofold::image. Not for programs.
#pragma once

#include <twofold/image/context.h>

namespace twofold::image::detail {

std::vector<uint8_t> readPixels(const std::string& path, int channels, Size& size);
void writePixels(const std::string& path, int channels, Size size, std::vector<uint8_t> pixels,
                 int jpegQuality);

}  // namespace twofold::image::detail
