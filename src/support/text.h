#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

namespace twofold {

std::string formatErased(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, without instantiating the formatter in every file.
template <class... Arguments>
std::string formatted(fmt::format_string<const Arguments&...> pattern,
                      const Arguments&... arguments) {
  return formatErased(pattern, fmt::make_format_args(arguments...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// The parts between separators, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Splits compiler options at white space. Double quotes group; nothing is expanded.
std::vector<std::string> splitOptions(std::string_view options);

/// A decimal number and nothing else.
std::optional<uint64_t> parseUnsigned(std::string_view text);

/// "0-3,8" for the sorted numbers 0, 1, 2, 3, 8.
std::string describeRanges(const std::vector<uint32_t>& numbers);

/// "1 launch", "2 launches".
std::string counted(uint64_t count, std::string_view one, std::string_view many);

/// Puts '?' for control characters, marks of direction and bytes that are not UTF-8, so that a
/// user's text cannot drive a terminal or reorder what is shown beside it.
std::string printable(std::string_view text);

/// Text files are UTF-8, and no other encoding is guessed. This drops a byte-order mark, and throws
/// a UsageError for a binary file.
std::string decodeText(std::string_view bytes, const std::string& name);

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environmentValue(const char* name);

/// Writes "twofold: MESSAGE" to stderr as one line.
void printMessage(std::string_view message);

}  // namespace twofold
