#include "support/csv.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <twofold/error.h>

#include "support/text.h"

namespace twofold::csv {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNowhere = std::string_view::npos;

// Such as 1,234, but not 0,234 or 1,23.
bool mayGroupThousands(std::string_view field, size_t mark) {
  const std::string_view before = trimmed(field.substr(0, mark), "+-");
  return !before.empty() && before.size() <= 3 && before.front() != '0' &&
         field.size() == mark + 4 && field.find_first_not_of(kDigits, mark + 1) == kNowhere;
}

}  // namespace

std::string textOf(std::string_view bytes, const std::string& name) {
  std::string text = decodeText(bytes, name);
  if (text.find('\0') != kNowhere)
    throw UsageError(name + " is not text; save it as CSV, in UTF-8");
  return text;
}

std::string_view trimmed(std::string_view text, std::string_view edges) {
  const size_t begin = text.find_first_not_of(edges);
  return begin == kNowhere ? "" : text.substr(begin, text.find_last_not_of(edges) + 1 - begin);
}

std::vector<Line> linesOf(std::string_view text, size_t skipped) {
  std::vector<Line> lines;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    if (number > skipped && !trimmed(line, " \t,;|\"\x1A").empty() && !line.starts_with("# "))
      lines.push_back({number, line});
  }
  return lines;
}

Fields fieldsOf(std::string_view line, char separator) {
  if (separator == ' ') line = trimmed(line);
  Fields fields;
  bool quoted = false;
  size_t begin = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    if (at < line.size()) {
      quoted ^= line[at] == '"';
      if (quoted || (line[at] != separator && (separator != ' ' || line[at] != '\t'))) continue;
    }
    if (separator != ' ' || at > begin)
      fields.push_back(trimmed(line.substr(begin, at - begin), " \t\""));
    begin = at + 1;
  }
  return fields;
}

std::optional<double> numberIn(std::string_view field) {
  std::string text(field.substr(field.starts_with('+') && !field.starts_with("+-") ? 1 : 0));
  std::ranges::replace(text, ',', '.');
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  return error == std::errc() ? number : NAN;
}

bool isDecimalMark(std::string_view field, size_t mark, char separator) {
  // Only where semicolons part the fields do points group thousands.
  return (field[mark] == '.' && separator != ';') || !mayGroupThousands(field, mark);
}

std::string aboutField(std::string_view field, size_t column, const std::string& cause) {
  constexpr size_t kLongest = 40;
  if (field.empty()) return formatted("column {} is empty", column + 1);
  return formatted("'{}' in column {} {}", field.substr(0, kLongest), column + 1, cause);
}

void refuseLine(const std::string& name, size_t line, const std::string& cause) {
  throw UsageError(printable(formatted("{}, line {}: {}", name, line, cause)));
}

}  // namespace twofold::csv
