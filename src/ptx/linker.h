// Joins separately compiled PTX modules into one, as the driver's linker joins their code.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace twofold::ptx {

/// A private name that another module has too is changed in both, so that a look-up in the linked
/// code cannot find the wrong variable. Nothing, if one module cannot mean what they all do: some
/// but not all predate Volta, a function holds variables, or the text is damaged.
std::optional<std::string> link(std::span<const std::string> modules);

}  // namespace twofold::ptx
