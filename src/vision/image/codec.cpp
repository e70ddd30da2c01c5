#include <algorithm>

#include <twofold/error.h>

#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"
#include "vision/image/formats.h"

namespace twofold::codec {
namespace {

void requireChannels(int channels) {
  if (channels != 1 && channels != 3 && channels != 4)
    throw UsageError(formatted("a picture has 1, 3 or 4 channels, not {}", channels));
}

std::string encode(std::string ending, const Picture& picture, int jpegQuality) {
  requireChannels(picture.channels);
  requireSize(picture.width, picture.height);
  if (picture.bytes.size() != size_t{1} * picture.width * picture.height * picture.channels)
    throw UsageError("the picture's bytes do not match its size");
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  if (ending == ".png") return encodePng(picture);
  if (ending == ".jpg" || ending == ".jpeg") return encodeJpeg(picture, jpegQuality);
  throw UsageError("its name must end in .png, .jpg or .jpeg");
}

}  // namespace

void requireSize(int64_t width, int64_t height) {
  if (width < 1 || height < 1 || width > kMaxSide || height > kMaxSide ||
      width * height > kMaxPixels) {
    throw UsageError(formatted("it has {} x {} pixels, and may have 1 to {} a side and {} in all",
                               width, height, kMaxSide, kMaxPixels));
  }
}

uint8_t* growTo(Picture& picture, int row) {
  const size_t rowBytes = size_t{1} * picture.width * picture.channels;
  picture.bytes.reserve(rowBytes * picture.height);
  picture.bytes.resize(std::max(picture.bytes.size(), rowBytes * (row + 1)));
  return &picture.bytes[rowBytes * row];
}

Picture decodePicture(std::string_view file, int channels, const std::string& name) try {
  requireChannels(channels);
  if (file.starts_with(kPngSignature)) return decodePng(file, channels);
  if (file.starts_with(kJpegSignature)) return decodeJpeg(file, channels);
  throw UsageError(file.empty() ? "it is empty" : "it is neither PNG nor JPEG");
} catch (const UsageError& error) {
  throw UsageError(formatted("cannot read {}: {}", name, error.what()));
}

Picture readPicture(const std::filesystem::path& path, int channels) {
  return decodePicture(readFile(path), channels, path.string());
}

void writePicture(const std::filesystem::path& path, const Picture& picture, int jpegQuality) {
  std::string file;
  try {
    file = encode(path.extension().string(), picture, jpegQuality);
  } catch (const UsageError& error) {
    throw UsageError(formatted("cannot write {}: {}", path.string(), error.what()));
  }
  requireReplaceable("the picture", path, FileKind::Picture);
  replaceFile(path, file);
}

}  // namespace twofold::codec
