#include "packets/read_rules.h"

#include <algorithm>
#include <charconv>

#include <twofold/error.h>

#include "support/text.h"

namespace twofold::packets {
namespace {

constexpr std::string_view kBlanks = " \t";

class Line {
 public:
  Line(std::string_view text, const std::string& file, size_t number)
      : text_(text.substr(0, text.find('#'))), file_(&file), number_(number) {}

  bool isOver() {
    at_ = std::min(text_.find_first_not_of(kBlanks, at_), text_.size());
    return at_ == text_.size();
  }

  Rule rule() {
    expect('@', "at the start of a rule");
    return {prefix("source"), prefix("destination"), ports("source"), ports("destination"),
            masked("protocol", UINT8_MAX)};
  }

  /// Whether they ask for anything.
  bool flags() {
    const bool any = !isOver() && masked("flags", UINT16_MAX).mask != 0;
    if (!isOver()) fail(at_, "expected the end of the rule, but found " + whatFollows());
    return any;
  }

  [[noreturn]] void fail(size_t column, const std::string& cause) const {
    throw UsageError(formatted("{}:{}:{}: {}", *file_, number_, column + 1, cause));
  }

 private:
  std::string whatFollows() {
    if (isOver()) return "the end of the line";
    const std::string_view rest = text_.substr(at_, 20);
    return "'" + printable(rest.substr(0, rest.find_first_of(kBlanks))) + "'";
  }

  void expect(char sign, const std::string& where) {
    if (isOver() || text_[at_] != sign)
      fail(at_, formatted("expected '{}' {}, but found {}", sign, where, whatFollows()));
    ++at_;
  }

  // ClassBench writes a hexadecimal number with its 0x, and any other in decimal.
  uint32_t number(const std::string& what, uint32_t most) {
    isOver();
    const std::string_view rest = text_.substr(at_);
    const bool hexadecimal = rest.starts_with("0x") || rest.starts_with("0X");
    uint32_t value = 0;
    const auto [end, error] =
        std::from_chars(rest.data() + (hexadecimal ? 2 : 0), rest.data() + rest.size(), value,
                        hexadecimal ? 16 : 10);
    const auto length = static_cast<size_t>(end - rest.data());
    if (error == std::errc::invalid_argument)
      fail(at_, formatted("expected the {}, but found {}", what, whatFollows()));
    if (error != std::errc() || value > most) {
      fail(at_, formatted("the {} is {}, but can be at most {}", what,
                          rest.substr(0, std::min<size_t>(length, 20)), most));
    }
    at_ += length;
    return value;
  }

  Masked prefix(const std::string& side) {
    uint32_t address = 0;
    for (int part = 1; part <= 4; ++part) {
      address =
          address << 8 | number(formatted("{} IPv4 address's part {}", side, part), UINT8_MAX);
      expect(part < 4 ? '.' : '/', formatted("in the {} IPv4 prefix", side));
    }
    return prefixOf(address, number(side + " prefix's length", 32));
  }

  PortRange ports(const std::string& side) {
    isOver();
    const size_t start = at_;
    const auto low = static_cast<uint16_t>(number("lowest " + side + " port", UINT16_MAX));
    expect(':', "between the " + side + " ports");
    const auto high = static_cast<uint16_t>(number("highest " + side + " port", UINT16_MAX));
    if (low > high) fail(start, formatted("the {} ports {} : {} run backwards", side, low, high));
    return {low, high};
  }

  Masked masked(const std::string& what, uint32_t most) {
    const uint32_t value = number(what, most);
    expect('/', "after the " + what);
    const uint32_t mask = number("mask of the " + what, most);
    return {value & mask, mask};
  }

  std::string_view text_;
  const std::string* file_;
  size_t number_;
  size_t at_ = 0;
};

}  // namespace

RuleFile parseRules(std::string_view bytes, const std::string& name) {
  const std::string text = decodeText(bytes, name);
  RuleFile file;
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    const size_t length = std::min(rest.find_first_of("\r\n"), rest.size());
    Line line(rest.substr(0, length), name, number);
    rest.remove_prefix(std::min(length + (rest.substr(length, 2) == "\r\n" ? 2 : 1), rest.size()));
    if (line.isOver()) continue;
    if (file.rules.size() == kMostRules)
      line.fail(0, formatted("there are more than {} rules", kMostRules));
    file.rules.push_back(line.rule());
    file.rulesWithFlags += line.flags() ? 1 : 0;
  }
  if (file.rules.empty()) throw UsageError(name + " holds no rules");
  return file;
}

}  // namespace twofold::packets
