// JPEG through libjpeg-turbo. Coded data that is missing or left over is an error.
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <jpeglib.h>
// After jpeglib.h, which it needs.
#include <jerror.h>
#include <twofold/error.h>

#include "support/text.h"
#include "vision/image/formats.h"

namespace twofold::codec {
namespace {

/// Owns a compressor or decompressor, and turns its errors and warnings into exceptions.
template <class State>
class Session {
 public:
  Session() {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = [](j_common_ptr common) {
      std::longjmp(static_cast<Session*>(common->client_data)->resume_, 1);
    };
    // After a warning about the data, the library would make up the rest of the picture.
    errors_.emit_message = [](j_common_ptr common, int level) {
      if (level < 0 && common->err->msg_code != JWRN_JFIF_MAJOR) common->err->error_exit(common);
    };
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { jpeg_destroy(common()); }

  /// The calls must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(resume_) == 0) return calls();
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(common(), message.data());
    throw UsageError(message.data());
  }

  State state{};

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&state); }

  jpeg_error_mgr errors_{};
  std::jmp_buf resume_{};
};

J_COLOR_SPACE spaceOf(int channels) {
  return channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
}

std::string exifOf(const jpeg_decompress_struct& state) {
  constexpr std::string_view kLabel("Exif\0\0", 6);
  for (const auto* marker = state.marker_list; marker; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kLabel)) return std::string(data.substr(kLabel.size()));
  }
  return "";
}

}  // namespace

Picture decodeJpeg(std::string_view file, int channels) {
  Session<jpeg_decompress_struct> session;
  jpeg_decompress_struct& state = session.state;
  session.run([&] {
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&state, TRUE);
  });
  requireSize(state.image_width, state.image_height);
  if (state.num_components == 4) throw UsageError("it is CMYK, and must be grey or RGB");
  state.out_color_space = spaceOf(channels);
  Picture picture{static_cast<int>(state.image_width), static_cast<int>(state.image_height),
                  channels};
  const std::string exif = exifOf(state);
  session.run([&] {
    jpeg_start_decompress(&state);
    while (state.output_scanline < state.output_height) {
      uint8_t* row = growTo(picture, static_cast<int>(state.output_scanline));
      jpeg_read_scanlines(&state, &row, 1);
    }
    jpeg_finish_decompress(&state);
  });
  turnUpright(picture, exif);
  return picture;
}

std::string encodeJpeg(const Picture& picture, int quality) {
  if (picture.channels == 4) throw UsageError("JPEG has no alpha; write PNG, or convert to RGB");
  if (quality < 1 || quality > 100)
    throw UsageError(formatted("the quality is {}, and must be 1 to 100", quality));
  Session<jpeg_compress_struct> session;
  jpeg_compress_struct& state = session.state;
  uint8_t* file = nullptr;
  unsigned long size = 0;
  session.run([&] {
    jpeg_create_compress(&state);
    jpeg_mem_dest(&state, &file, &size);
    state.image_width = picture.width;
    state.image_height = picture.height;
    state.input_components = picture.channels;
    state.in_color_space = spaceOf(picture.channels);
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      auto* row = const_cast<uint8_t*>(
          &picture.bytes[size_t{state.next_scanline} * picture.width * picture.channels]);
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(file, std::free);
  return {reinterpret_cast<char*>(file), size};
}

}  // namespace twofold::codec
