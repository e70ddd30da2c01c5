// The lines of an OBJ or MTL file, each with its place for messages.
#pragma once

#include <charconv>
#include <filesystem>
#include <vector>

#include <twofold/rays/geometry.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold::rays {

class Statements {
 public:
  static constexpr size_t kMaxBytes = size_t{2} << 30;

  explicit Statements(const std::filesystem::path& path)
      : name_(path.string()),
        text_(withPlainSpaces(decodeText(readFile(path, kMaxBytes), name_))) {}

  /// Skips comments and blank lines, and joins lines that end in a backslash.
  bool next() {
    words.clear();
    for (bool goesOn = true; (goesOn || words.empty()) && position_ < text_.size();) {
      if (words.empty()) firstLine_ = line_ + 1;
      readLine();
      goesOn = !words.empty() && words.back().ends_with('\\');
      if (!goesOn) continue;
      words.back().remove_suffix(1);
      if (words.back().empty()) words.pop_back();
    }
    return !words.empty();
  }

  /// All after the keyword: a name, which may hold spaces.
  std::string rest() const {
    if (words.size() < 2) return "";
    return {words[1].begin(), words.back().end()};
  }

  std::string about(const std::string& cause) const {
    return printable(formatted("{}:{}: {}", name_, firstLine_, cause));
  }
  [[noreturn]] void refuse(const std::string& cause) const { throw UsageError(about(cause)); }
  static std::string quoted(std::string_view word) {
    constexpr size_t kLongest = 40;
    return formatted("'{}{}'", word.substr(0, kLongest), word.size() > kLongest ? "..." : "");
  }

  void expectNumbers(size_t least, size_t most) const {
    if (const size_t count = words.size() - 1; count < least || count > most) {
      refuse(formatted("{} takes {} numbers, not {}", quoted(words[0]),
                       least == most ? formatted("{}", least) : formatted("{} to {}", least, most),
                       count));
    }
    for (size_t index = 1; index < words.size(); ++index) {
      std::string_view word = words[index];
      if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
      double number = 0;
      const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
      if (end != word.end() || error == std::errc::invalid_argument) {
        refuse(quoted(words[index]) + " is not a number" +
               (word.find(',') == std::string::npos ? "" : "; write a point for the comma"));
      }
      if (error != std::errc() || !(abs(number) <= kMaxCoordinate))
        refuse(
            formatted("{} is not a finite number of at most {:g}", quoted(word), kMaxCoordinate));
    }
  }

  /// The keyword comes first.
  std::vector<std::string_view> words;

 private:
  /// Text from a web page has no-break spaces.
  static std::string withPlainSpaces(std::string text) {
    size_t kept = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      const bool isNoBreak = text[at] == '\xc2' && text[at + 1] == '\xa0';
      text[kept++] = isNoBreak ? ' ' : text[at];
      at += isNoBreak;
    }
    text.resize(kept);
    return text;
  }

  void readLine() {
    const auto endsLine = [&] {
      return position_ == text_.size() || text_[position_] == '\n' || text_[position_] == '\r';
    };
    const auto isBlank = [&] { return text_[position_] == ' ' || text_[position_] == '\t'; };
    for (bool inComment = false; !endsLine();) {
      const size_t start = position_;
      while (!endsLine() && !isBlank()) ++position_;
      inComment |= text_[start] == '#';
      if (!inComment && position_ > start) words.emplace_back(&text_[start], position_ - start);
      while (isBlank()) ++position_;
    }
    position_ += text_.compare(position_, 2, "\r\n") == 0 ? 2 : 1;
    ++line_;
  }

  std::string name_, text_;
  size_t position_ = 0;
  size_t line_ = 0;
  size_t firstLine_ = 0;
};

}  // namespace twofold::rays
