#include "kmeans/read_points.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include <twofold/error.h>

#include "support/csv.h"
#include "support/text.h"

namespace twofold::kmeans {
namespace {

using namespace csv;

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNowhere = std::string_view::npos;

size_t numbersIn(const Fields& fields) {
  return std::ranges::count_if(fields, [](auto field) { return numberIn(field).has_value(); });
}

// As in "1,5",2.
bool quotesDecimalComma(const Line& line) {
  const Fields fields = fieldsOf(line.text, ',');
  return fields.size() > 1 && std::ranges::any_of(fields, [](std::string_view field) {
           return field.find(',') != kNowhere && numberIn(field);
         });
}

// By a line in the middle, which is no title and no total. A comma may be a decimal mark.
char separatorOf(const std::vector<Line>& lines, const ReadOptions& options) {
  const std::string_view line = lines[lines.size() / 2].text;
  for (const char separator : {';', '|'}) {
    if (fieldsOf(line, separator).size() > 1) return separator;
  }
  const Fields atCommas = fieldsOf(line, ',');
  const bool blanksPartNumbers = std::ranges::any_of(
      atCommas, [](std::string_view field) { return numbersIn(fieldsOf(field, ' ')) > 1; });
  if (atCommas.size() > 1 && !blanksPartNumbers &&
      (options.decimalMark != ',' || std::ranges::any_of(lines, quotesDecimalComma)))
    return ',';
  return numbersIn(fieldsOf(line, '\t')) >= std::max<size_t>(numbersIn(fieldsOf(line, ' ')), 2)
             ? '\t'
             : ' ';
}

// In lower case, without what decorates it.
std::string labelIn(std::string_view field) {
  std::string label(trimmed(field, " :*"));
  for (char& letter : label) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return label;
}

// As pandas writes for a table without names: ",0,1,2".
bool numbersTheColumns(const Fields& fields) {
  for (size_t column = 1; column < fields.size(); ++column) {
    if (fields[column] != std::to_string(column - 1)) return false;
  }
  return fields.size() > 2 && fields[0].empty();
}

// Whether its numbers are years in order, or count the columns from 0 or 1.
bool looksLikeHeading(const Fields& fields) {
  std::vector<int64_t> numbers;
  for (const std::string_view field : fields) {
    if (!numberIn(field)) continue;
    const std::optional<uint64_t> number = parseUnsigned(field);
    if (!number || *number > 2200) return false;
    numbers.push_back(static_cast<int64_t>(*number));
  }
  if (numbers.size() < 2) return fields.size() > 1 && numbers.at(0) >= 1900;
  if (std::ranges::min(numbers) >= 1800)
    return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
           std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
  return numbers[0] <= 1 && std::ranges::adjacent_find(numbers, [](int64_t one, int64_t next) {
                              return next != one + 1;
                            }) == numbers.end();
}

class Reader {
 public:
  Reader(std::string name, const ReadOptions& options, const std::vector<Line>& lines)
      : name_(std::move(name)),
        options_(options),
        lines_(lines),
        separator_(separatorOf(lines, options)) {}

  void take(const Line& line) {
    if (std::ranges::count(line.text, '"') % 2 != 0) refuse(line, "a quotation mark is not closed");
    const Fields fields = fieldsOf(line.text, separator_);
    if (!options_.allArePoints &&
        std::ranges::any_of(fields, [&](auto field) { return labelsSummary(field); }) &&
        numbersIn(fields) != 0) {
      notes_.push_back(formatted("line {} is a total or an average, and is left out", line.number));
      return;
    }
    if (firstFields_.empty()) {
      if (numbersIn(fields) == 0 || numbersTheColumns(fields)) {
        headingFields_ = fields.size();
        return;
      }
      first_ = line;
      firstFields_ = fields;
      for (const std::string_view field : fields) isFeature_.push_back(numberIn(field).has_value());
    }
    if (fields.size() != firstFields_.size()) {
      refuse(line,
             formatted("it has {}, but line {} has {}{}", counted(fields.size(), "field", "fields"),
                       first_.number, firstFields_.size(), skipHint()));
    }
    for (size_t column = 0; column < fields.size(); ++column)
      takeField(line, column, fields[column]);
    last_ = line;
    ++rows_;
  }

  PointsInFile finish() {
    if (rows_ == 0) {
      throw UsageError(name_ + " has no line with numbers" +
                       (options_.decimalMark == ',' ? ", if its commas are decimal marks" : ""));
    }
    if (firstMark_ && !markIsCertain_) {
      refuse(firstMark_->line,
             formatted("'{}' may be a fraction or thousands; for a fraction give --decimal {}",
                       firstMark_->field, firstMark_->mark == ',' ? "comma" : "point"));
    }
    if (separator_ == ',' && headingFields_ == 1 && firstFields_.size() == 2 && !firstMark_) {
      refuse(first_, formatted("it may be one number with a decimal comma; give --decimal comma, "
                               "or if it is two, --skip {}",
                               first_.number - 1));
    }
    PointsInFile result{{values_.size() / rows_, std::move(values_)}, std::move(notes_)};
    if (!options_.allArePoints) {
      refuseNumericHeading(result.points);
      refuseUnlabelledTotal(result.points);
    }
    if (hasIds(result.points.features)) {
      dropFirstFeature(result.points);
      result.notes.emplace_back("column 1 numbers the points, and is left out");
    }
    for (size_t column = 0; column < isFeature_.size(); ++column) {
      if (!isFeature_[column] && !firstFields_[column].empty())
        result.notes.push_back(formatted("column {} holds text, and is left out", column + 1));
    }
    return result;
  }

 private:
  struct Mark {
    char mark;
    Line line;
    std::string_view field;
  };

  [[noreturn]] void refuse(const Line& line, const std::string& cause) const {
    refuseLine(name_, line.number, cause);
  }

  [[noreturn]] void refuseField(const Line& line, size_t column, std::string_view field,
                                const std::string& cause) const {
    refuse(line, aboutField(field, column, cause));
  }

  std::string skipHint() const {
    return rows_ == 1 ? formatted("; if line {0} is a heading, give --skip {0}", first_.number)
                      : "";
  }

  // A word for an average that several lines have is a category, as in a column of ratings.
  bool labelsSummary(std::string_view field) {
    constexpr std::array kTotals{"total", "totals", "subtotal", "grand total", "sum",
                                 "summe", "gesamt", "totale",   "totaal"};
    constexpr std::array kAverages{"mean", "average", "avg", "median"};
    if (numberIn(field)) return false;
    const std::string label = labelIn(field);
    if (std::ranges::count(kTotals, label) != 0) return true;
    if (std::ranges::count(kAverages, label) == 0) return false;
    const auto [entry, isNew] = averages_.try_emplace(label);
    if (isNew) {
      for (const Line& line : lines_)
        entry->second += std::ranges::count(fieldsOf(line.text, separator_), label, labelIn);
    }
    return entry->second == 1;
  }

  void takeField(const Line& line, size_t column, std::string_view field) {
    const std::optional<double> number = numberIn(field);
    if (!isFeature_[column]) {
      if (number)
        refuse(first_, aboutField(firstFields_[column], column, "is not a number") + skipHint());
      // Such as 12% or 1,234.5: leaving that out would be a guess.
      const std::string_view rest = trimmed(field, "0123456789+-.,' ");
      if (field.find_first_of(kDigits) != kNowhere &&
          std::ranges::none_of(rest, [](unsigned char letter) { return std::isalpha(letter); }))
        refuseField(line, column, field, "is not a plain number");
      return;
    }
    if (!number) refuseField(line, column, field, "is not a plain number");
    if (!(std::abs(*number) <= std::numeric_limits<float>::max()))
      refuseField(line, column, field, "is not a finite number within the range of a float");
    noteMark(line, column, field);
    if (column == 0) {
      idsAreWhole_ &= *number == std::floor(*number);
      idsCountUp_ &= rows_ == 0 || *number == lastId_ + 1;
      lastId_ = *number;
    }
    values_.push_back(static_cast<float>(*number));
  }

  void noteMark(const Line& line, size_t column, std::string_view field) {
    const size_t at = field.find_first_of(".,");
    if (at == kNowhere) return;
    if (!firstMark_) firstMark_ = {field[at], line, field};
    if (field[at] != options_.decimalMark.value_or(firstMark_->mark)) {
      refuseField(line, column, field,
                  "has another decimal mark than " +
                      (options_.decimalMark ? "--decimal says"
                                            : formatted("'{}' in line {}", firstMark_->field,
                                                        firstMark_->line.number)) +
                      "; use one mark, and no thousands separators");
    }
    markIsCertain_ |= options_.decimalMark || isDecimalMark(field, at, separator_);
  }

  // A first line that could be a heading is a point only if it is like the others.
  void refuseNumericHeading(const Points& points) const {
    if (headingFields_ == firstFields_.size() || options_.skippedLines != 0 || rows_ < 3 ||
        !looksLikeHeading(firstFields_))
      return;
    size_t unlike = 0;
    for (size_t feature = 0; feature < points.features; ++feature) {
      float least = points[1][feature];
      float most = least;
      bool hasFractions = false;
      for (size_t row = 1; row < rows_; ++row) {
        const float value = points[row][feature];
        least = std::min(least, value);
        most = std::max(most, value);
        hasFractions |= value != std::floor(value);
      }
      const float first = points[0][feature];
      const float margin = (most - least) / 2;
      unlike += hasFractions || first < least - margin || first > most + margin ? 1 : 0;
    }
    // A point's own number and a whole coordinate look like "1 2".
    const bool mayBeId = isFeature_[0] && idsCountUp_ && points.features == 2;
    if (unlike == points.features && !mayBeId) {
      refuse(first_, formatted("it looks like a heading of numbers; if it is, give --skip {}, and "
                               "otherwise --all-rows",
                               first_.number));
    }
  }

  void refuseUnlabelledTotal(const Points& points) const {
    if (rows_ < 4) return;
    for (size_t feature = 0; feature < points.features; ++feature) {
      double sum = 0;
      double magnitude = 0;
      for (size_t row = 0; row + 1 < rows_; ++row) {
        sum += points[row][feature];
        magnitude += std::abs(points[row][feature]);
      }
      // A spreadsheet adds the numbers before it rounds them.
      if (sum == 0 || std::abs(points[rows_ - 1][feature] - sum) > 1e-3 * magnitude) return;
    }
    refuse(last_,
           "it is the sum of the lines above; delete it, or if it is a point, give --all-rows");
  }

  bool hasIds(size_t features) const {
    if (!isFeature_[0]) return false;
    if (options_.hasIds.value_or(false) && features == 1)
      refuse(first_, "it has no number but the point's own");
    if (options_.hasIds) return *options_.hasIds;
    if (features == 1 || rows_ == 1 || !idsAreWhole_) return false;
    if (!idsCountUp_ && separator_ == ' ' && headingFields_ == 0) {
      refuse(first_,
             "column 1 may number the points, as in Rodinia's format, but does not count up by "
             "one; give --ids yes or --ids no");
    }
    return idsCountUp_;
  }

  static void dropFirstFeature(Points& points) {
    size_t kept = 0;
    for (size_t at = 0; at < points.values.size(); ++at) {
      if (at % points.features != 0) points.values[kept++] = points.values[at];
    }
    points.values.resize(kept);
    --points.features;
  }

  std::string name_;
  ReadOptions options_;
  std::span<const Line> lines_;
  char separator_;
  /// How many lines have each word for an average.
  std::map<std::string, size_t> averages_;
  /// Of the last line before the points.
  size_t headingFields_ = 0;
  // The first point's line decides which columns hold numbers.
  Line first_;
  Fields firstFields_;
  std::vector<bool> isFeature_;
  Line last_;
  size_t rows_ = 0;
  std::vector<std::string> notes_;
  std::vector<float> values_;
  std::optional<Mark> firstMark_;
  bool markIsCertain_ = false;
  double lastId_ = 0;
  bool idsAreWhole_ = true;
  bool idsCountUp_ = true;
};

}  // namespace

PointsInFile parsePoints(std::string_view bytes, const std::string& name,
                         const ReadOptions& options) {
  const std::string text = textOf(bytes, name);
  const std::vector<Line> lines = linesOf(text, options.skippedLines);
  if (lines.empty()) throw UsageError(name + " has no line with numbers");
  Reader reader(name, options, lines);
  for (const Line& line : lines) reader.take(line);
  return reader.finish();
}

}  // namespace twofold::kmeans
