#pragma once

#include "support/text.h"

namespace twofold::test {

/// A summary's words on one line, for a phrase that may be broken anywhere.
inline std::string unwrapped(const std::string& summary) {
  std::vector<std::string> words = split(summary, " \n");
  std::erase(words, "twofold:");
  return join(words, " ");
}

}  // namespace twofold::test
