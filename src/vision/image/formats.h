// What codec.cpp needs of each format. Errors give the cause alone; it adds the file.
#pragma once

#include "vision/image/codec.h"

namespace twofold::codec {

/// Throws UsageError if it is empty or past the limits.
void requireSize(int64_t width, int64_t height);

/// The row, with room for it. Pages are touched only as rows arrive, so a header that lies costs
/// little.
uint8_t* growTo(Picture& picture, int row);

/// `tiff` is a JPEG file's Exif data. If that is damaged, the picture stays as it is.
void turnUpright(Picture& picture, std::string_view tiff);

inline constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";
Picture decodePng(std::string_view file, int channels);
std::string encodePng(const Picture& picture);

inline constexpr std::string_view kJpegSignature = "\xff\xd8\xff";
Picture decodeJpeg(std::string_view file, int channels);
std::string encodeJpeg(const Picture& picture, int quality);

}  // namespace twofold::codec
