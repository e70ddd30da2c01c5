// What a program's environment must hold for Twofold to get into it and its children.
#pragma once

#include <filesystem>

#include <twofold/options.h>

#include "support/subprocess.h"

namespace twofold {

struct Interception {
  EnvironmentChanges environment;
  /// For Journal::readDirectory.
  std::filesystem::path journals;
};

/// `directory` must be private to this run, and outlive it.
Interception prepareInterception(const Options& options, const std::filesystem::path& directory);

/// A library of this installation, under a path that LD_PRELOAD can hold: maybe a link in
/// `directory`.
std::filesystem::path libraryToPreload(const std::string& name,
                                       const std::filesystem::path& directory);

}  // namespace twofold
