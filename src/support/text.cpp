#include "support/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include <fmt/format.h>
#include <twofold/error.h>

#include "support/initial_environment.h"

namespace twofold {
namespace {

// Whether it can drive a terminal, end a line, or reorder the text around it.
bool isControl(uint32_t character) {
  constexpr std::array<std::array<uint32_t, 2>, 6> kRanges{{{0, 0x1F},
                                                            {0x7F, 0x9F},
                                                            {0x61C, 0x61C},
                                                            {0x200E, 0x200F},
                                                            {0x2028, 0x202E},
                                                            {0x2066, 0x206F}}};
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return character >= range[0] && character <= range[1]; });
}

}  // namespace

std::string formatErased(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (end > begin) parts.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::vector<std::string> splitOptions(std::string_view options) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (const char character : options) {
    if (character == '"') {
      quoted = !quoted;
    } else if (quoted || !std::isspace(static_cast<unsigned char>(character))) {
      words.back() += character;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::optional<uint64_t> parseUnsigned(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string describeRanges(const std::vector<uint32_t>& numbers) {
  std::vector<std::string> ranges;
  for (size_t first = 0; first < numbers.size();) {
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : formatted("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  return join(ranges, ",");
}

std::string counted(uint64_t count, std::string_view one, std::string_view many) {
  return formatted("{} {}", count, count == 1 ? one : many);
}

std::string printable(std::string_view text) {
  std::string result;
  fmt::detail::for_each_codepoint(text, [&](uint32_t character, fmt::string_view bytes) {
    if (character == fmt::detail::invalid_code_point || isControl(character)) {
      result += '?';
    } else {
      result.append(bytes.data(), bytes.size());
    }
    return true;
  });
  return result;
}

std::string decodeText(std::string_view bytes, const std::string& name) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  // PTX from a fatbin or from NVRTC ends in zero bytes.
  if (bytes.find_first_not_of('\0', bytes.find('\0')) != std::string_view::npos) {
    throw UsageError(
        name +
        " is not text in UTF-8: it holds zero bytes, as UTF-16 and workbooks do; save it as UTF-8");
  }
  return std::string(bytes);
}

std::optional<std::string> environmentValue(const char* name) {
  const char* value = std::getenv(name);
  if (!value) value = valueIn(rememberedEnvironment(), name);
  if (!value || !*value) return std::nullopt;
  return value;
}

void printMessage(std::string_view message) {
  std::fputs(formatted("twofold: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace twofold
