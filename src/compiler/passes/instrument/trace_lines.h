// Turns a kernel into its tracer, which computes the same addresses, and instead of using them
// enters their lines into its group's table: see trace_table.h. It reads and writes no buffer, so
// it can run before there is any data. An atomic counts as a write.
//
// The runtime gives a PTX tracer the made-up addresses as its parameters.
#pragma once

#include "compiler/analysis/address_slice.h"

namespace twofold::compiler {

void traceLines(llvm::Function& kernel, const AddressSlice& slice);

}  // namespace twofold::compiler
