// Lets the host corrupt any site of a finished kernel, and keeps whatever follows within software:
// every access is checked against the launch's memory, every loop has a budget, and all work-items
// wait for each other in one place, so that none can be left waiting. A kernel that trips a guard
// says so and ends, and the launches after it do nothing.
//
// Runs after all protection, so that the protection's own instructions are sites too. It cannot hit
// what IR does not show: fetch, decode, scheduling, caches, or registers that are at rest.
#pragma once

#include "compiler/ir/primitives.h"

namespace twofold::compiler {

/// Assumes bound parameters, and leaves further placeholders. Lists the sites in the manifest.
void injectFaults(llvm::Function& kernel, KernelManifest& manifest, const CompileRequest& request);

}  // namespace twofold::compiler
