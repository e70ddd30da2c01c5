// Makes a program's source self-contained. Kernels are transformed at their first launch, when the
// files that they include may be gone, and the cache must notice when those files change.
#pragma once

#include <string>
#include <vector>

#include "manifest/request.h"

namespace twofold {

/// Takes in every file that an #include line could mean, whatever the conditionals around it.
/// `headers` are texts by the names under which they are included, and hide files of those names.
ProgramSource captureSource(std::string text, const std::string& options,
                            std::string name = ProgramSource().name,
                            const std::map<std::string, std::string>& headers = {});

/// The source of a program that is linked from these. Nothing if the options of the link could make
/// it compute otherwise than its sources do under their own.
std::optional<ProgramSource> linkSources(const std::vector<ProgramSource>& inputs,
                                         const std::string& options);

/// For a file that was not captured, because a macro names it.
bool changedSinceCapture(const std::string& file, const ProgramSource& source);

/// The first bundles of format 1 have the values of just these macros in their keys, so the choice
/// must never change.
std::vector<std::string> macrosInEarlyBundleKeys(const ProgramSource& source);

/// Its included files, by a relative path where only a relative one led to them.
std::map<std::string, std::string> includesAsSpelled(const ProgramSource& source);

}  // namespace twofold
