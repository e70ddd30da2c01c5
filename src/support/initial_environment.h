// A program may clear its environment before it first uses a device, or starts a child.
#pragma once

#include <span>
#include <string_view>

namespace twofold {

/// Copies an environment, the first time only. From then on environmentValue answers from the copy
/// for a variable that is no longer set.
void rememberEnvironment(std::span<char* const> entries);

// These allocate nothing, so a child of vfork may call them.

/// As NAME=VALUE. Empty before rememberEnvironment.
std::span<char* const> rememberedEnvironment();

/// Null if the variable is not among the entries.
const char* valueIn(std::span<char* const> entries, std::string_view name);

/// A null-terminated array as a span. The array itself may be null.
std::span<char* const> entriesOf(char* const* array);

}  // namespace twofold
