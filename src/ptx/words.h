// For scans of PTX that need no syntax tree.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace twofold::ptx {

/// Opcodes with their modifiers, registers, names and numbers.
inline std::vector<std::string_view> wordsIn(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\r\n,;[]{}()+!|@";
  std::vector<std::string_view> words;
  for (size_t end = 0, begin = 0;
       (begin = text.find_first_not_of(kSeparators, end)) != text.npos;) {
    end = text.find_first_of(kSeparators, begin);
    words.push_back(text.substr(begin, end - begin));
  }
  return words;
}

inline bool hasAny(std::string_view word, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return word.find(part) != word.npos; });
}

}  // namespace twofold::ptx
