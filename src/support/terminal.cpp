#include "support/terminal.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include <unistd.h>

#include "support/choice.h"

namespace twofold {
namespace {

constexpr const char* kVariable = "TWOFOLD_VERBOSITY";
constexpr std::array kLevels{"quiet", "normal", "verbose"};

}  // namespace

Verbosity verbosity() {
  const auto name = environmentValue(kVariable);
  return name ? parseChoice<Verbosity>(kVariable, *name, kLevels) : Verbosity::Normal;
}

void setVerbosity(Verbosity level) {
  setenv(kVariable, kLevels.at(static_cast<size_t>(level)), /*overwrite=*/1);
}

void printDetail(std::string_view message) {
  // A misspelt level must not cost a kernel its protection.
  if (environmentValue(kVariable) == kLevels.back()) printMessage(message);
}

bool answersHelp(std::span<char* const> words, const char* usage) {
  if (std::ranges::count(words, std::string_view("--help")) == 0) return false;
  std::puts(usage);
  return true;
}

std::string inColour(const std::string& text, Colour colour) {
  if (environmentValue("NO_COLOR") || environmentValue("TERM").value_or("dumb") == "dumb" ||
      isatty(STDERR_FILENO) == 0)
    return text;
  return formatted("\033[1;{}m{}\033[0m", static_cast<int>(colour), text);
}

}  // namespace twofold
