// Rewrites rare kinds of declaration as the common ones that the lifter knows.
#pragma once

#include "ptx/syntax.h"

namespace twofold::compiler {

/// Gives each lane of a vector register a register of its own. Moves the .global and .const
/// variables of functions out to the module.
void desugar(ptx::Module& module);

}  // namespace twofold::compiler
