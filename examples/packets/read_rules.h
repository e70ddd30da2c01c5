// Reads ClassBench's filter format: a rule on each line, and the first that matches wins.
//   @10.0.0.0/8  192.168.1.0/24  0 : 65535  80 : 80  0x06/0xFF  0x0000/0x0000
#pragma once

#include <string>
#include <string_view>

#include "packets/rules.h"

namespace twofold::packets {

struct RuleFile {
  std::vector<Rule> rules;
  /// The last field, for TCP's flags, may be absent. It is no part of a 5-tuple, and is not
  /// matched.
  size_t rulesWithFlags = 0;
};

/// Throws a UsageError that begins with the name, line and column.
RuleFile parseRules(std::string_view bytes, const std::string& name);

}  // namespace twofold::packets
