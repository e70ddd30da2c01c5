#pragma once

#include <string_view>

#include "ptx/syntax.h"
#include "support/text.h"
#include "twofold/error.h"

namespace twofold::ptx {

/// The text is not PTX that Twofold can read. what() is "FILE:LINE:COLUMN: error: MESSAGE".
class SyntaxError : public UsageError {
 public:
  SyntaxError(std::string_view file, Position where, std::string_view message)
      : UsageError(formatted("{}:{}:{}: error: {}", file, where.line, where.column, message)),
        position(where) {}

  Position position;
};

}  // namespace twofold::ptx
