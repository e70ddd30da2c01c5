// A program that links libtwofold may also run under `twofold run`. The two copies of the runtime
// meet here, so that the library's launches are protected once and recorded with the others.
#pragma once

#include <cstddef>

namespace twofold {

/// Which launches of a thread the library answers for.
struct Cover {
  bool everyQueue = false;
  const void* queue = nullptr;
};

/// Offered by the preloaded library, to its own release only.
struct RunHost {
  /// As dlsym, but the function that it gives passes no hook.
  void* (*beneathHooks)(void* library, const char* name);
  /// The environment with which the process started.
  char* const* environment;
  size_t variables;
  /// For the calling thread. Gives what held before.
  Cover (*exchangeCover)(Cover cover);
  /// The preloaded library's own form of a function of process_c.h.
  void* (*processFunction)(const char* name);
};

/// The preloaded library's function that gives it, if the release that it is told is its own.
inline constexpr const char* kRunHostFunction = "twofoldRunHost";

/// Null outside `twofold run`. Otherwise environmentValue knows the run's variables from now on.
const RunHost* findRunHost();

/// As dlsym, but for calls that are Twofold's own, which a run must not take for the program's.
void* findOwnFunction(void* library, const char* name);

}  // namespace twofold
