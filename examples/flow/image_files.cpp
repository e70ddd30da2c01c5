#include "flow/image_files.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold::flow {
namespace {

constexpr size_t kMostPixels = size_t{1} << 26;
constexpr size_t kLongestSide = size_t{1} << 15;

// stb takes other formats too, and reads those and JPEG past their end as if they were black.
void checkWhole(std::string_view bytes, const std::string& path) {
  if (bytes.empty()) throw UsageError(path + " is empty");
  const bool png = bytes.starts_with("\x89PNG");
  if (!png && !bytes.starts_with("\xFF\xD8")) throw UsageError(path + " is not a PNG or JPEG file");
  // In a JPEG file, the end marker behind the last scan; a thumbnail has its own.
  const size_t end = png ? bytes.find("IEND") : bytes.find("\xFF\xD9", bytes.rfind("\xFF\xDA"));
  if (end == std::string_view::npos)
    throw UsageError(formatted("{} is cut short after {} bytes", path, bytes.size()));
}

[[noreturn]] void refuseDamaged(const std::string& path) {
  const char* reason = stbi_failure_reason();
  throw UsageError(formatted("{} cannot be decoded: {}", path, printable(reason ? reason : "")));
}

// A few wild vectors must not bleach the picture.
float typicalLongest(const Field& field) {
  std::vector<float> lengths(field.u.values.size());
  std::ranges::transform(field.u.values, field.v.values, lengths.begin(),
                         [](float u, float v) { return std::hypot(u, v); });
  const auto high = lengths.begin() + static_cast<ptrdiff_t>(lengths.size() * 98 / 100);
  std::ranges::nth_element(lengths, high);
  return std::max(*high, 1e-3F);
}

}  // namespace

Image readImage(const std::string& path, uint32_t scale) {
  const std::string bytes = readFile(path);
  checkWhole(bytes, path);
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto length = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (!stbi_info_from_memory(data, length, &width, &height, &channels)) refuseDamaged(path);
  Image image{static_cast<size_t>(width) * scale, static_cast<size_t>(height) * scale};
  if (std::max(image.width, image.height) > kLongestSide ||
      image.width * image.height > kMostPixels) {
    throw UsageError(formatted("{} makes a frame of {} x {}; the limit is {} pixels, and {} a side",
                               path, image.width, image.height, kMostPixels, kLongestSide));
  }
  const std::unique_ptr<stbi_us, void (*)(void*)> pixels(
      stbi_load_16_from_memory(data, length, &width, &height, &channels, 1), stbi_image_free);
  if (!pixels) refuseDamaged(path);
  std::vector<float> grey(static_cast<size_t>(width) * static_cast<size_t>(height));
  std::ranges::transform(std::span(pixels.get(), grey.size()), grey.begin(),
                         [](stbi_us value) { return static_cast<float>(value) / UINT16_MAX; });
  if (scale == 1) return {image.width, image.height, std::move(grey)};
  image.values.resize(image.width * image.height);
  if (!stbir_resize_float(grey.data(), width, height, 0, image.values.data(),
                          static_cast<int>(image.width), static_cast<int>(image.height), 0, 1)) {
    throw UsageError("there is not enough memory to enlarge " + path);
  }
  return image;
}

std::string toPng(const Field& field) {
  const float longest = typicalLongest(field);
  std::vector<uint8_t> colours;
  colours.reserve(3 * field.u.values.size());
  for (size_t pixel = 0; pixel < field.u.values.size(); ++pixel) {
    const float u = field.u.values[pixel];
    const float v = field.v.values[pixel];
    const float saturation = std::min(1.0F, std::hypot(u, v) / longest);
    for (const float third : {0.0F, 1.0F, 2.0F}) {
      const float pure =
          (1 + std::cos(std::atan2(v, u) - third * std::numbers::pi_v<float> * 2 / 3)) / 2;
      colours.push_back(static_cast<uint8_t>(std::lround(255 * (1 - saturation * (1 - pure)))));
    }
  }
  std::string png;
  const auto append = [](void* text, void* bytes, int size) {
    static_cast<std::string*>(text)->append(static_cast<char*>(bytes), static_cast<size_t>(size));
  };
  if (!stbi_write_png_to_func(append, &png, static_cast<int>(field.u.width),
                              static_cast<int>(field.u.height), 3, colours.data(), 0)) {
    throw UsageError("there is not enough memory to draw the flow");
  }
  return png;
}

}  // namespace twofold::flow
