// Finds the source again when a program loads a binary that was built under Twofold, in this run or
// an earlier one.
#pragma once

#include "manifest/request.h"

namespace twofold {

std::string binaryKey(std::string_view binary);

void rememberSource(const std::string& key, const ProgramSource& source);
std::optional<ProgramSource> recallSource(const std::string& key);

}  // namespace twofold
