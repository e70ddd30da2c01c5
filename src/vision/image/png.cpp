// PNG through stb, which checks no checksum, and so gets only files whose chunks are whole.
#include <memory>

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <twofold/error.h>
#include <zlib.h>

#include "support/text.h"
#include "vision/image/formats.h"

namespace twofold::codec {
namespace {

const uint8_t* bytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

uint32_t numberAt(std::string_view bytes, size_t offset) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(offset, 4)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

void checkChunks(std::string_view file) {
  // A chunk has its length, its type, its data, and a checksum of the last two.
  constexpr size_t kFraming = 12;
  for (size_t offset = kPngSignature.size();;) {
    const size_t left = file.size() - offset;
    const size_t length = numberAt(file, offset);
    if (left < kFraming || length > left - kFraming) throw UsageError("it is cut short");
    const std::string_view chunk = file.substr(offset + 4, length + 4);
    if (crc32_z(0, bytesOf(chunk), chunk.size()) != numberAt(file, offset + 8 + length))
      throw UsageError(formatted("the chunk at byte {} is damaged", offset));
    if (chunk.starts_with("IHDR") && length >= 8)
      requireSize(numberAt(chunk, 4), numberAt(chunk, 8));
    if (chunk.starts_with("IEND")) return;
    offset += kFraming + length;
  }
}

}  // namespace

Picture decodePng(std::string_view file, int channels) {
  checkChunks(file);
  Picture picture{.channels = channels};
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_memory(bytesOf(file), static_cast<int>(file.size()), &picture.width,
                            &picture.height, nullptr, channels),
      stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    throw UsageError(formatted("it is not a valid PNG ({})", reason ? reason : "no reason given"));
  }
  picture.bytes.assign(pixels.get(),
                       pixels.get() + size_t{1} * picture.width * picture.height * channels);
  return picture;
}

std::string encodePng(const Picture& picture) {
  std::string file;
  const auto append = [](void* text, void* bytes, int count) {
    static_cast<std::string*>(text)->append(static_cast<char*>(bytes), count);
  };
  if (!stbi_write_png_to_func(append, &file, picture.width, picture.height, picture.channels,
                              picture.bytes.data(), 0)) {
    throw UsageError("there is not enough memory");
  }
  return file;
}

}  // namespace twofold::codec
