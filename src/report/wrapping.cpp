#include "report/wrapping.h"

#include <algorithm>

#include "support/text.h"

namespace twofold {
namespace {

// A character's columns are counted at its first byte. The first wide one is U+1100.
size_t columnsAt(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if ((value & 0xC0) == 0x80) return 0;
  return value >= 0xE1 ? 2 : 1;
}

size_t bytesThatFit(std::string_view text, size_t columns) {
  size_t used = 0;
  for (size_t index = 0; index < text.size(); ++index) {
    used += columnsAt(text[index]);
    if (used > columns) return index;
  }
  return text.size();
}

size_t endOfLine(std::string_view text, size_t columns) {
  const size_t most = bytesThatFit(text, columns);
  if (most == text.size()) return most;
  const std::string_view line = text.substr(0, most + 1);
  for (const std::string_view mark : {"; ", ": ", ", "}) {
    // An early break would waste most of the line.
    const size_t found = line.rfind(mark);
    if (found != std::string_view::npos && found >= most * 2 / 5) return found + 1;
  }
  return std::min(line.rfind(' '), most);
}

}  // namespace

size_t columnsOf(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += columnsAt(byte);
  return columns;
}

std::string fitted(std::string_view text, size_t columns) {
  constexpr std::string_view kCut = "...";
  std::string shown = printable(text);
  if (columnsOf(shown) <= columns) return shown;
  shown.resize(bytesThatFit(shown, columns - std::min(columns, kCut.size())));
  return shown.append(kCut.substr(0, columns));
}

Paragraph wrapped(std::string_view text, const std::string& lead, const std::string& indent,
                  size_t mostLines, size_t columns) {
  const std::string shown = printable(text);
  std::string_view rest = shown;
  Paragraph paragraph;
  do {
    const std::string& front = paragraph.lines.empty() ? lead : indent;
    const size_t room = columns - columnsOf(front);
    if (paragraph.lines.size() + 1 >= mostLines) {
      paragraph.isCut = columnsOf(rest) > room;
      paragraph.lines.push_back(front + fitted(rest, room));
      break;
    }
    const size_t end = endOfLine(rest, room);
    paragraph.lines.push_back(front + std::string(rest.substr(0, end)));
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ', end)));
  } while (!rest.empty());
  return paragraph;
}

}  // namespace twofold
