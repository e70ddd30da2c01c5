// Gives each parallel_for its detail::KernelCode: bitcode for the GPU, and loops for the CPU.
//
// Both come from the host's own unoptimised IR. So a file is compiled once, and types, layouts and
// overloads cannot differ between the host and the device.
#pragma once

namespace llvm {
class Module;
}

namespace twofold::plugin {

/// Returns whether it changed anything. A kernel that no GPU can run is an error of the
/// compilation.
bool embedKernels(llvm::Module& module);

}  // namespace twofold::plugin
