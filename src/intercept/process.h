// What the hooks of all APIs share in the program's process.
#pragma once

#include "runtime/protector.h"

namespace twofold {

/// A forked child gets one of its own.
std::shared_ptr<Run> processRun();

/// Ends the process with the status for the current exception.
[[noreturn]] void stopProgram();

/// No exception may reach the program, and after a fault the program must not go on.
template <class Action>
auto guarded(Action action) noexcept {
  try {
    return action();
  } catch (...) {
    stopProgram();
  }
}

}  // namespace twofold
