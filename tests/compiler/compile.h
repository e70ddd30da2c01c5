// Compiles OpenCL C for tests, with no device.
#pragma once

#include <string>
#include <string_view>

#include "manifest/request.h"

namespace twofold {
namespace embedded {
/// The text of language.cl.
std::string_view languageKernels();
}  // namespace embedded

/// For a recent device of the architecture, self-placed with fingerprints.
CompileRequest requestFor(std::string_view source, Architecture architecture = Architecture::Nvidia,
                          const std::string& options = "");

/// Throws if the source does not compile or holds no kernel.
CompileResult compileOrThrow(const CompileRequest& request);

/// Of the first kernel.
KernelManifest manifestOf(std::string_view source, const std::string& options = "");

}  // namespace twofold
