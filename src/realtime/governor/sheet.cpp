#include "realtime/governor/sheet.h"

#include <algorithm>

#include "realtime/governor/limits.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string folded(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    if (!std::isspace(letter) && letter != '_') result += static_cast<char>(std::tolower(letter));
  }
  return result;
}

bool leavesQuoteOpen(std::string_view text) { return std::ranges::count(text, '"') % 2 != 0; }

// Unlike the inches in: a 5" screen.
bool quoteStartsField(std::string_view text, char separator) {
  const std::string_view last = csv::fieldsOf(text, separator).back();
  return last.empty() || csv::trimmed(text.substr(0, last.data() - text.data())).ends_with('"');
}

// Up to a line's end that is not in quotes.
std::string_view firstRow(std::string_view text) {
  bool quoted = false;
  const auto end = std::ranges::find_if(text, [&](char letter) {
    quoted ^= letter == '"';
    return !quoted && (letter == '\r' || letter == '\n');
  });
  return {text.begin(), end};
}

}  // namespace

Sheet::Sheet(const std::string& path, Names key)
    : path_(path), text_(csv::textOf(readFile(path, kMostBytes), path)) {
  const std::vector<csv::Line> lines = csv::linesOf(text_);
  auto next = std::ranges::find_if(lines, [&](auto& line) { return findHeadings(line, key); });
  if (next == lines.end()) {
    throw UsageError(
        printable(formatted("{} has no line of headings with '{}'", path_, *key.begin())));
  }
  while (++next != lines.end()) {
    csv::Line line = *next;
    // A note may have several lines.
    if (leavesQuoteOpen(line.text) && quoteStartsField(line.text, separator_)) {
      line.text = firstRow(std::string_view(text_).substr(line.text.data() - text_.data()));
      while (next + 1 != lines.end() && next[1].text.begin() < line.text.end()) ++next;
    }
    if (leavesQuoteOpen(line.text)) refuse({line.number}, "a quotation mark is not closed");
    addRow(line);
  }
  if (rows_.empty()) refuse(headings_, "no row follows the headings");
}

bool Sheet::findHeadings(const csv::Line& line, Names key) {
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    // A title may have the word too.
    if (separator == ' ' && line.text.find_first_of("0123456789") == kNowhere) break;
    separator_ = separator;
    headings_ = {line.number, csv::fieldsOf(line.text, separator)};
    if (std::ranges::count_if(headings_.fields, [](auto field) { return !field.empty(); }) > 2 &&
        find(key))
      return true;
  }
  return false;
}

void Sheet::addRow(const csv::Line& line) {
  Row row{line.number, csv::fieldsOf(line.text, separator_)};
  // As in files that were joined.
  if (row.fields == headings_.fields) return;
  const size_t columns = headings_.fields.size();
  while (row.fields.size() > columns && row.fields.back().empty()) row.fields.pop_back();
  if (row.fields.size() > columns) {
    refuse(row, formatted("it has {} fields, but line {} has {} headings", row.fields.size(),
                          headings_.line, columns));
  }
  if (rows_.size() == kMostRows) refuse(row, formatted("there may be {} rows at most", kMostRows));
  row.fields.resize(columns);
  rows_.push_back(std::move(row));
}

std::pair<std::string, std::string> Sheet::nameAndUnit(std::string_view heading) {
  const size_t bracket = std::min(heading.find_first_of("(["), heading.size());
  return {folded(heading.substr(0, bracket)),
          folded(csv::trimmed(heading.substr(bracket), "()[]"))};
}

std::optional<size_t> Sheet::find(Names names) const {
  std::optional<size_t> found;
  for (size_t at = 0; at < headings_.fields.size(); ++at) {
    if (std::ranges::count(names, nameAndUnit(headings_.fields[at]).first, folded) == 0) continue;
    if (found) refuse(headings_, at, "is there twice");
    found = at;
  }
  return found;
}

size_t Sheet::column(Names names, std::string_view unit) const {
  const std::optional<size_t> found = find(names);
  if (!found) refuse(headings_, formatted("there is no column '{}'", *names.begin()));
  const std::string given = nameAndUnit(headings_.fields[*found]).second;
  if (!unit.empty() && !given.empty() && given != folded(unit))
    refuse(headings_, *found, formatted("has another unit than {}", unit));
  return *found;
}

double Sheet::number(const Row& row, size_t column, std::string_view suffix) {
  std::string_view field = row.fields[column];
  if (field.ends_with(suffix)) field = csv::trimmed(field.substr(0, field.size() - suffix.size()));
  const std::optional<double> value = csv::numberIn(field);
  if (!value || !std::isfinite(*value)) refuse(row, column, "is not a plain number");
  const size_t at = field.find_first_of(".,");
  if (at == kNowhere) return *value;
  if (!firstMark_) firstMark_ = {field[at], row, column};
  if (field[at] != firstMark_->mark) {
    refuse(row, column,
           formatted("has another decimal mark than line {}; use no thousands separators",
                     firstMark_->row.line));
  }
  markIsCertain_ |= csv::isDecimalMark(field, at, separator_);
  return *value;
}

void Sheet::checkMarks() const {
  if (!firstMark_ || markIsCertain_) return;
  refuse(firstMark_->row, firstMark_->column,
         "may be a fraction or thousands; drop the separator, or give a fraction another digit");
}

void Sheet::refuse(const Row& row, const std::string& cause) const {
  csv::refuseLine(path_, row.line, cause);
}

void Sheet::refuse(const Row& row, size_t column, const std::string& cause) const {
  refuse(row, csv::aboutField(row.fields[column], column, cause));
}

}  // namespace twofold::governor
