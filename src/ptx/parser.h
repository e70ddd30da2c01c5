#pragma once

#include <string_view>

#include "ptx/syntax.h"
#include "ptx/syntax_error.h"

namespace twofold::ptx {

/// The newest PTX version whose instructions Twofold knows, as in Module::version. Later ones
/// parse.
inline constexpr uint32_t kNewestVersion = 90;

/// Throws SyntaxError, which names `file`. Names are not resolved, so an undeclared one passes.
Module parse(std::string_view text, std::string_view file);

/// Whether the text starts as PTX does: with .version, after any comments.
bool looksLikePtx(std::string_view text);

}  // namespace twofold::ptx
