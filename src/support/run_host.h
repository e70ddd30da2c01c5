// A program that links libtwofold may also run under `twofold run`. The two copies of the runtime
// meet here, so that the library's launches are protected once and recorded with the others.
#pragma once

#include <cstddef>

namespace twofold {

/// Offered by the preloaded library. Its layout must stay, since the two may be of other releases.
struct RunHost {
  /// As dlsym, but the function that it gives passes no hook.
  void* (*beneathHooks)(void* library, const char* name);
  /// The environment with which the process started.
  char* const* environment;
  size_t variables;
};

/// The preloaded library's function that gives it, if the release that it is told is its own.
inline constexpr const char* kRunHostFunction = "twofoldRunHost";

/// Null outside `twofold run`. Otherwise environmentValue knows the run's variables from now on.
const RunHost* findRunHost();

/// As dlsym, but for calls that are Twofold's own, which a run must not take for the program's.
void* findOwnFunction(void* library, const char* name);

}  // namespace twofold
