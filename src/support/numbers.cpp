#include "support/numbers.h"

#include <algorithm>
#include <charconv>

#include <twofold/error.h>

#include "support/text.h"

namespace twofold {
namespace {

// How far the unit shifts a number to the left.
std::optional<size_t> shiftOf(std::string_view unit) {
  std::string rest = join(split(unit, " "), "");
  for (char& letter : rest) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  if (rest.ends_with('b')) rest.pop_back();
  if (rest.empty()) return 0;
  const size_t prefix = std::string_view("kmgtpe").find(rest.front());
  rest.erase(0, 1);
  if (prefix == std::string_view::npos || !(rest.empty() || rest == "i")) return std::nullopt;
  return 10 * (prefix + 1);
}

}  // namespace

uint64_t parseNumber(std::string_view what, std::string_view text, uint64_t least, uint64_t most) {
  const auto number = parseUnsigned(text);
  if (!number || *number < least || *number > most) {
    throw UsageError(
        formatted("{} is '{}', but must be a number from {} to {}", what, text, least, most));
  }
  return *number;
}

uint64_t parseBytes(std::string_view what, std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = parseUnsigned(text.substr(0, digits));
  const auto shift = shiftOf(text.substr(digits));
  if (!number || !shift || *number > UINT64_MAX >> *shift) {
    throw UsageError(
        formatted("{} is '{}', but must be a size below 16 EiB, such as 512MiB", what, text));
  }
  return *number << *shift;
}

double parsePercentage(std::string_view what, std::string_view text) {
  double percent = 0;
  const char* stop = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
  const std::string_view sign = text.substr(static_cast<size_t>(stop - text.data()));
  const double share = percent / 100;
  if ((sign == "%" || sign == " %") && share > 0 && share <= 1) return share;
  throw UsageError(formatted(
      "{} is '{}', but must be a percentage above 0 and up to 100, such as 0.5%", what, text));
}

std::string withThousands(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

}  // namespace twofold
