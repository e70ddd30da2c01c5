// PNG and JPEG files, with eight bits a channel.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace twofold::codec {

inline constexpr int kMaxSide = 65'500;
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

/// Rows from the top, without padding.
struct Picture {
  int width = 0;
  int height = 0;
  /// 1 for grey, 3 for RGB, 4 for RGBA.
  int channels = 0;
  std::vector<uint8_t> bytes;
};

// All of these throw a UsageError that names the file.

/// Tells the format by the contents, converts to `channels`, and turns a JPEG upright. Refuses a
/// damaged file, and one past the limits before it allocates the picture.
Picture readPicture(const std::filesystem::path& path, int channels);
Picture decodePicture(std::string_view file, int channels, const std::string& name);

/// Tells the format by the ending: .png, .jpg or .jpeg. The file is replaced whole or not at all.
void writePicture(const std::filesystem::path& path, const Picture& picture, int jpegQuality = 95);

}  // namespace twofold::codec
