// Programs that look a driver's function up with dlsym or dlvsym would get past the exported hooks.
#pragma once

#include <string_view>

#include "intercept/real_symbols.h"

namespace twofold {

/// Whether it is spelt like a function of OpenCL, the CUDA driver or NVRTC.
bool isDriverName(const char* name);

/// The name, without folders, of the loaded file that holds an address. Empty if none does.
std::string_view fileHolding(const void* address);

// Each gives what the program gets in place of the `function` that it found under `name`.
// wrapIfUnknown is for a function that has no hook. It leaves a harmless one as it is.
namespace opencl {
void* substitute(void* library, const char* name, void* function);
void* wrapIfUnknown(const char* name, void* function);
}  // namespace opencl
namespace cuda {
void* substitute(const char* name, void* function);
void* wrapIfUnknown(const char* name, void* function);
}  // namespace cuda
namespace nvrtc {
void* substitute(const char* name, void* function);
}

}  // namespace twofold
