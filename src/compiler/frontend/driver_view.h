// Makes clang's preprocessor see what the driver's does. It plants the driver's answers, and
// watches the preprocessor for each name and feature test whose meaning the source did not fix
// itself. Since it watches lookups and not text, it does not matter how the source spells or
// reaches them.
//
// Two things are taken on trust: what the standard defines and a driver supplies other than as a
// macro means what the standard says, and a driver's second name for a built-in function is that
// function.
#pragma once

#include <set>
#include <string>

#include "manifest/request.h"

namespace clang {
class Preprocessor;
}

namespace twofold::compiler {

/// The folder of the headers that come before the program's source.
inline constexpr std::string_view kOwnHeaders = "/twofold/";

struct Reliance {
  /// As the keys of DriverAnswers, whether answered or not.
  std::set<std::string> questions;
  /// The code's other names. One that only the driver defines makes clang reject the source.
  std::set<std::string> plainNames;
  /// Why no answer would do, if that is so.
  std::string refusal;
};

/// To be included just before the program's source.
std::string answersHeader(const DriverAnswers& answers, bool asksDriver);

/// For a preprocessor that has not begun, and that includes answersHeader with `asksDriver`.
void watchPreprocessor(clang::Preprocessor& preprocessor, const ProgramSource& source,
                       Reliance& reliance);

}  // namespace twofold::compiler
