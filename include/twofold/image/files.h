// PNG and JPEG. A program that uses these links Twofold::image.
#pragma once

#include <twofold/image/file_pixels.h>
#include <twofold/image/view.h>

namespace twofold::image {
namespace detail {

template <class Space>
consteval int channelsInFile() {
  static_assert(std::same_as<Space, Grey> || std::same_as<Space, RGB> || std::same_as<Space, RGBA>,
                "files hold Grey, RGB or RGBA: use convert<Space>(...)");
  return Space::kChannels;
}

}  // namespace detail

/// Converts to the space. Throws a UsageError that names the file if it is damaged or too large.
template <class Space>
Image<Space> readImage(const Context& context, const std::string& path) {
  Size size;
  const std::vector<uint8_t> pixels =
      detail::readPixels(path, detail::channelsInFile<Space>(), size);
  Image<Space> image(context, size);
  image.upload(pixels.data());
  return image;
}

/// The path ends in .png, .jpg or .jpeg. The file is replaced whole or not at all.
template <class Space, class T>
void writeImage(const std::string& path, const View<Space, T>& image, int jpegQuality = 95) {
  static_assert(sizeof(T) == 1, "files hold uint8_t: assign to an Image<Space> first");
  detail::writePixels(path, detail::channelsInFile<Space>(), image.size(), image.download(),
                      jpegQuality);
}

}  // namespace twofold::image
