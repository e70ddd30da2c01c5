#include "intercept/gles/scale.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include <fcntl.h>
#include <unistd.h>

namespace twofold::gles {
namespace {

constexpr const char* kBlanks = " \t\r\n\xEF\xBB\xBF";

// Not strtod, which follows the program's locale.
std::optional<double> scaleIn(std::string text) {
  text.erase(text.find_last_not_of(kBlanks) + 1).erase(0, text.find_first_not_of(kBlanks));
  std::ranges::replace(text, ',', '.');
  double scale = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, scale).ptr == end && scale > 0 && scale <= 1) return scale;
  return std::nullopt;
}

std::optional<std::string> startOfFile(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  std::array<char, 64> text{};
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  if (size < 0) return std::nullopt;
  return std::string(text.data(), size);
}

}  // namespace

double wantedScale() {
  static std::atomic<double> last = 1;
  static std::atomic_flag hasComplained;
  const char* path = std::getenv(kScaleFileVariable);
  const bool fromFile = path && *path;
  const char* fixed = std::getenv(kScaleVariable);
  const auto text = fromFile ? startOfFile(path) : std::string(fixed ? fixed : "");
  // A shell empties a file before it writes.
  if (text && text->empty()) return last;
  if (const auto scale = scaleIn(text.value_or(""))) return last = *scale;
  if (!hasComplained.test_and_set()) {
    std::fprintf(
        stderr, "twofold: %s %s; the scale stays\n", fromFile ? kScaleFileVariable : kScaleVariable,
        text ? "must give a number above 0 and up to 1" : "names no file that can be read");
  }
  return last;
}

}  // namespace twofold::gles
