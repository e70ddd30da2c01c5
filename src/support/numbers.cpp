#include "support/numbers.h"

#include <algorithm>
#include <array>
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

// The number at the start of the text, or 0, and what follows it and any one space.
std::pair<double, std::string_view> splitQuantity(std::string_view text) {
  double number = 0;
  const char* stop = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text.remove_prefix(static_cast<size_t>(stop - text.data()));
  if (text.starts_with(' ')) text.remove_prefix(1);
  return {number, text};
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
  const auto [percent, sign] = splitQuantity(text);
  const double share = percent / 100;
  if (sign == "%" && share > 0 && share <= 1) return share;
  throw UsageError(formatted(
      "{} is '{}', but must be a percentage above 0 and up to 100, such as 0.5%", what, text));
}

double parseRate(std::string_view what, std::string_view text) {
  const auto [number, sign] = splitQuantity(text);
  const double share = sign == "%" ? number / 100 : number;
  if ((sign == "%" || sign.empty()) && share > 0 && share < 1) return share;
  throw UsageError(formatted(
      "{} is '{}', but must be a rate above 0 and below 100%, such as 0.1% or 0.001", what, text));
}

double parseSeconds(std::string_view what, std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits{
      {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}}};
  constexpr double kLongest = 1e6;
  const auto [number, unit] = splitQuantity(text);
  for (const auto& [name, seconds] : kUnits) {
    if (name == unit && number > 0 && number * seconds <= kLongest) return number * seconds;
  }
  throw UsageError(
      formatted("{} is '{}', but must be a time in s, ms or us, such as 100ms", what, text));
}

std::string withThousands(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

}  // namespace twofold
