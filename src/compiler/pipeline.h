// From a request to transformed kernels. TWOFOLD_DUMP_IR=1 prints the IR after each pass.
#pragma once

#include "manifest/request.h"

namespace twofold::compiler {

CompileResult compile(CompileRequest request);

}  // namespace twofold::compiler
