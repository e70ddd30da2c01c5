#include "report/table.h"

#include <algorithm>

#include "report/wrapping.h"
#include "support/text.h"

namespace twofold {

std::string formatTable(const std::vector<TableRow>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), columnsOf(printable(row[column])));
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - columnsOf(cell), ' ');
      line += "  " + (alignment[column] == 'r' ? padding + cell : cell + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace twofold
