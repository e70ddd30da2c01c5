// Fits text into a terminal's columns. Whatever comes back is printable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twofold {

inline constexpr size_t kScreenLines = 25;
inline constexpr size_t kScreenColumns = 100;

using Lines = std::vector<std::string>;

/// Of printable text. It is never too few: any character that may be wide counts as two.
size_t columnsOf(std::string_view text);

/// Ends in "..." if it had to be cut.
std::string fitted(std::string_view text, size_t columns);

struct Paragraph {
  Lines lines;
  /// It then ends in "...".
  bool isCut = false;
};

/// Breaks between clauses where it can, so that a phrase can still be searched for. The first line
/// begins with `lead` and the others with `indent`, which both count towards the columns.
Paragraph wrapped(std::string_view text, const std::string& lead, const std::string& indent,
                  size_t mostLines, size_t columns = kScreenColumns);

}  // namespace twofold
