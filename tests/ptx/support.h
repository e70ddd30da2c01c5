// Compiles PTX for tests, with no device.
#pragma once

#include <string>
#include <vector>

#include "manifest/request.h"

namespace twofold {

/// A module with `declarations` and the kernel k(a, b, c, pair), whose body is `code`. The three
/// words are loaded into the registers of the same names; p, q, r, s, t, x, y and z are declared,
/// and t holds the thread's id.
std::string moduleWith(const std::string& code, const std::string& declarations = "");

/// For an H100.
CompileResult compilePtx(const std::string& text, const Variant& variant = {});

/// Of the kernel of moduleWith. Throws if that does not compile.
KernelManifest manifestFor(const std::string& code, const std::string& declarations = "");

/// A file that the build made with nvcc.
std::string compiledFile(const std::string& name);

}  // namespace twofold
