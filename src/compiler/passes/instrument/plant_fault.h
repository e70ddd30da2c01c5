// Flips one bit of one value on its way to a buffer, once in a launch, in the first write that
// runs in the chosen replica, unit and group. It never touches an address.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

void plantFault(const std::vector<BufferWrite>& writes);

}  // namespace twofold::compiler
