// Wraps a function whose signature Twofold does not know. The wrapper passes on every argument
// register and a generous stretch of the stack, which is right for any function of a driver on the
// 64-bit calling conventions of Linux. It cannot pass on a vector, or return a float or a
// structure.
#pragma once

#include <functional>
#include <string>

#include "record/reason.h"

namespace twofold {

struct InterposedCall {
  const std::string& name;
  /// Meaningless unless the function is known to take a handle there.
  void* firstArgument;
  /// Makes the call, with all its arguments.
  std::function<void()> proceed;
};

using Interposer = void (*)(const InterposedCall&);

/// Gives what the program should call in place of `function`. Any thread may call either.
void* interpose(void* function, const std::string& name, Interposer interposer);

/// Why a call of a function that Twofold does not know is listed.
inline Reason unseenWork() {
  return {ReasonCode::UnseenWork,
          "Twofold does not follow this function of the driver, which may launch work; a later "
          "release may"};
}

}  // namespace twofold
