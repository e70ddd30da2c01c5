// PNG through libpng. Samples are taken as they are stored, whatever gamma or profile a file names.
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include <png.h>
#include <twofold/error.h>

#include "support/text.h"
#include "vision/image/formats.h"

namespace twofold::codec {
namespace {

/// Owns libpng's state, and turns its errors into exceptions.
class Reader {
 public:
  explicit Reader(std::string_view file)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                   [](png_structp /*png*/, const char* /*warning*/) {})),
        info(png_create_info_struct(png)),
        unread_(file) {
    png_set_read_fn(png, this, read);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// The calls must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (!info) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)) == 0) return calls();
    throw UsageError(formatted("it is damaged ({})", printable(error_.data())));
  }

  png_structp png;
  png_infop info;

 private:
  static void fail(png_structp png, const char* message) {
    auto& error = static_cast<Reader*>(png_get_error_ptr(png))->error_;
    std::snprintf(error.data(), error.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void read(png_structp png, uint8_t* to, size_t count) {
    std::string_view& unread = static_cast<Reader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "cut short");
    std::memcpy(to, unread.data(), count);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
  std::array<char, 200> error_{};
};

void convertTo(png_structp png, int channels) {
  png_set_expand(png);
  png_set_scale_16(png);
  if (channels == 1) {
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  } else {
    png_set_gray_to_rgb(png);
  }
  if (channels == 4) {
    png_set_add_alpha(png, UINT8_MAX, PNG_FILLER_AFTER);
  } else {
    png_set_strip_alpha(png);
  }
}

}  // namespace

Picture decodePng(std::string_view file, int channels) {
  Reader reader(file);
  png_structp png = reader.png;
  reader.run([&] {
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Skips all chunks that the pixels do not need.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, reader.info);
  });
  Picture picture{static_cast<int>(png_get_image_width(png, reader.info)),
                  static_cast<int>(png_get_image_height(png, reader.info)), channels};
  requireSize(picture.width, picture.height);
  reader.run([&] {
    png_set_benign_errors(png, 0);
    convertTo(png, channels);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
    if (png_get_channels(png, reader.info) != channels) png_error(png, "unknown kind of pixels");
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < picture.height; ++y) png_read_row(png, growTo(picture, y), nullptr);
    }
    png_read_end(png, nullptr);
  });
  return picture;
}

std::string encodePng(const Picture& picture) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<uint32_t>(picture.width),
                  .height = static_cast<uint32_t>(picture.height),
                  .format = picture.channels == 1   ? PNG_FORMAT_GRAY
                            : picture.channels == 3 ? PNG_FORMAT_RGB
                                                    : PNG_FORMAT_RGBA};
  // NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result): within the limits
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(bytes, '\0');
  if (!png_image_write_to_memory(&image, file.data(), &bytes, 0, picture.bytes.data(), 0, nullptr))
    throw UsageError(image.message);
  file.resize(bytes);
  return file;
}

}  // namespace twofold::codec
