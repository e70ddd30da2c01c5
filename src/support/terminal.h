// How much Twofold says, and in what colour.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace twofold {

enum class Verbosity : uint8_t { Quiet, Normal, Verbose };

/// From TWOFOLD_VERBOSITY, so that the program's processes have it too.
Verbosity verbosity();
void setVerbosity(Verbosity level);

/// printMessage, if the verbosity asks for details.
void printDetail(std::string_view message);

/// Prints the usage on stdout, if one of the words is --help.
bool answersHelp(std::span<char* const> words, const char* usage);

/// The values are those of ECMA-48.
enum class Colour : uint8_t { Red = 31, Green = 32, Yellow = 33 };

/// The text as it is, unless stderr is a terminal with colours and NO_COLOR is not set.
std::string inColour(const std::string& text, Colour colour);

}  // namespace twofold
