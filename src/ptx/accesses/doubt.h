// Whether a second run of a launch keeps to the memory that its moved parameters lead to, by what
// its code shows. It assumes that an index keeps a pointer within its allocation.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "ptx/accesses/accesses.h"

namespace twofold::ptx {

/// What a word of the parameters is.
enum class WordKind : uint8_t { Number, Pointer, Variable };

enum class Doubt : uint8_t {
  /// It may take an address from memory, decode one, or be passed one that is not moved.
  StrayAddress,
  WritesVariable,
};

/// Whatever its parameters are.
std::optional<Doubt> doubtAbout(const Accesses& accesses);
std::optional<Doubt> doubtAbout(const Accesses& accesses, std::span<const uint64_t> words,
                                const std::function<WordKind(uint64_t)>& kindOf);

/// Whether its data could lead it from one allocation to any other.
bool hasWideIndex(const Accesses& accesses);

}  // namespace twofold::ptx
