// Comparing buffers finds a wrong byte but not who wrote it. This makes a kernel report the group
// that writes a given byte, for a run that serves only that question.
#pragma once

#include "compiler/analysis/kernel_facts.h"

namespace twofold::compiler {

void locateWriter(const std::vector<BufferWrite>& writes);

}  // namespace twofold::compiler
