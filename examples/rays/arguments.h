#pragma once

#include <charconv>
#include <cmath>
#include <map>

#include <getopt.h>
#include <twofold/rays/geometry.h>

#include "support/text.h"

namespace raytrace {

/// Options that each take a value. All of this throws UsageError.
class Arguments {
 public:
  /// The first word is the command, and `names` its options, with spaces between.
  Arguments(int count, char** words, const std::string& names) {
    const std::vector<std::string> known = twofold::split(names, " ");
    std::vector<option> table(known.size() + 1);
    for (size_t index = 0; index < known.size(); ++index)
      table[index] = {known[index].c_str(), required_argument};
    opterr = 0;
    for (int index = 0, found = 0;
         (found = getopt_long(count, words, ":", table.data(), &index)) != -1;) {
      if (found == ':') refuse("{} needs a value", words[optind - 1]);
      if (found != 0) refuse("{} has no option '{}'", words[0], words[optind - 1]);
      values_[known[index]] = optarg;
    }
    files.assign(words + optind, words + count);
  }

  bool has(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name, const std::string& usual = "") const {
    return has(name) ? values_.at(name) : usual;
  }

  std::vector<float> numbers(const std::string& name, size_t count) const {
    std::vector<float> all;
    for (const std::string& part : twofold::split(text(name), ",x")) {
      const char* end = part.data() + part.size();
      const auto [stop, error] = std::from_chars(part.data(), end, all.emplace_back());
      if (error != std::errc() || stop != end || !std::isfinite(all.back()))
        refuse("'{}' in --{} is not a number", part, name);
    }
    if (all.size() != count)
      refuse("--{} takes {}, not '{}'", name, twofold::counted(count, "number", "numbers"),
             text(name));
    return all;
  }
  float number(const std::string& name, float usual) const {
    return has(name) ? numbers(name, 1)[0] : usual;
  }
  twofold::rays::Vec3<> point(const std::string& name, const twofold::rays::Vec3<>& usual) const {
    if (!has(name)) return usual;
    const std::vector<float> parts = numbers(name, 3);
    return {parts[0], parts[1], parts[2]};
  }

  uint32_t whole(const std::string& name, uint32_t usual) const {
    return has(name) ? wholeIn(name, text(name)) : usual;
  }
  std::pair<uint32_t, uint32_t> size(const std::string& usual) const {
    const std::vector<std::string> parts = twofold::split(text("size", usual), "x");
    if (parts.size() != 2) refuse("--size takes WIDTHxHEIGHT, not '{}'", text("size"));
    return {wholeIn("size", parts[0]), wholeIn("size", parts[1])};
  }

  std::vector<std::string> files;

 private:
  template <class... Values>
  [[noreturn]] static void refuse(fmt::format_string<const Values&...> pattern,
                                  const Values&... values) {
    throw twofold::UsageError(twofold::formatted(pattern, values...));
  }

  static uint32_t wholeIn(const std::string& name, const std::string& digits) {
    const std::optional<uint64_t> number = twofold::parseUnsigned(digits);
    if (!number || *number == 0 || *number > UINT32_MAX)
      refuse("'{}' in --{} is not a whole number from 1 to {}", digits, name, UINT32_MAX);
    return static_cast<uint32_t>(*number);
  }

  std::map<std::string, std::string> values_;
};

}  // namespace raytrace
