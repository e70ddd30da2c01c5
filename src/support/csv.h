// The lines, fields and numbers of CSV files, as people save them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace twofold::csv {

using Fields = std::vector<std::string_view>;

struct Line {
  size_t number = 0;
  std::string_view text;
};

/// As decodeText, but it refuses a workbook or another binary file.
std::string textOf(std::string_view bytes, const std::string& name);

std::string_view trimmed(std::string_view text, std::string_view edges = " \t");

/// Without what a spreadsheet writes for an empty row, and without comments; but #N/A is none.
std::vector<Line> linesOf(std::string_view text, size_t skipped = 0);

/// A space stands for any run of blanks.
Fields fieldsOf(std::string_view line, char separator);

/// With either decimal mark. It may be infinite, or no number at all, as "nan" is.
std::optional<double> numberIn(std::string_view field);

/// Whether the point or comma at `mark` cannot be a separator of thousands.
bool isDecimalMark(std::string_view field, size_t mark, char separator);

/// "'x' in column 3 CAUSE" for the column 2, or that the field is empty.
std::string aboutField(std::string_view field, size_t column, const std::string& cause);

[[noreturn]] void refuseLine(const std::string& name, size_t line, const std::string& cause);

}  // namespace twofold::csv
