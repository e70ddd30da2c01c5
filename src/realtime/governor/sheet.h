// A CSV file whose columns have names, as spreadsheets save it.
#pragma once

#include <optional>
#include <string>

#include "support/csv.h"

namespace twofold::governor {

/// Every refusal is a UsageError that names the file, the line and the cause.
class Sheet {
 public:
  struct Row {
    size_t line = 0;
    /// As many as there are headings.
    csv::Fields fields;
  };

  /// What a column may be called. Messages use the first.
  using Names = std::initializer_list<std::string_view>;

  /// The headings are in the first line that has the column `key`.
  Sheet(const std::string& path, Names key);
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;

  const Row& headings() const { return headings_; }
  const std::vector<Row>& rows() const { return rows_; }

  /// A heading's name, in lower case and without blanks or underscores, and its unit in brackets.
  static std::pair<std::string, std::string> nameAndUnit(std::string_view heading);
  std::optional<size_t> find(Names names) const;
  /// If its heading has a unit, it must be this one.
  size_t column(Names names, std::string_view unit = "") const;

  /// A finite number, of which `suffix` may follow.
  double number(const Row& row, size_t column, std::string_view suffix = "");
  /// After the last number: refuses the file if none has shown what its marks mean.
  void checkMarks() const;

  [[noreturn]] void refuse(const Row& row, const std::string& cause) const;
  [[noreturn]] void refuse(const Row& row, size_t column, const std::string& cause) const;

 private:
  struct Mark {
    char mark;
    Row row;
    size_t column;
  };

  bool findHeadings(const csv::Line& line, Names key);
  void addRow(const csv::Line& line);

  std::string path_;
  std::string text_;
  char separator_ = ',';
  Row headings_;
  std::vector<Row> rows_;
  std::optional<Mark> firstMark_;
  bool markIsCertain_ = false;
};

}  // namespace twofold::governor
