// Keeps a source that nests or expands without end from looking like a crash, or filling the
// machine.
#pragma once

namespace twofold::compiler {

/// From now on the process has at most 8 GiB, and answers with an error if its stack overflows.
void limitResources();

}  // namespace twofold::compiler
