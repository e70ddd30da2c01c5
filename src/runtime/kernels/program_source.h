// Makes a program's source self-contained. Kernels are transformed at their first launch, when the
// files that they include may be gone, and the cache must notice when those files change.
#pragma once

#include <string>
#include <vector>

#include "manifest/request.h"

namespace twofold {

/// Takes in every file that an #include line could mean, whatever the conditionals around it.
ProgramSource captureSource(std::string text, const std::string& options,
                            std::string name = ProgramSource().name);

/// The macros that the source tests and that a driver might predefine.
std::vector<std::string> driverMacrosTestedBy(const ProgramSource& source);

/// Its included files, by a relative path where only a relative one led to them.
std::map<std::string, std::string> includesAsSpelled(const ProgramSource& source);

}  // namespace twofold
