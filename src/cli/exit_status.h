#pragma once

#include <twofold/error.h>

#include "runtime/config/settings.h"
#include "support/text.h"

namespace twofold::cli {

/// What the command returns. If it throws, this prints the message and gives the documented status.
int exitStatusOf(const auto& command) {
  try {
    return command();
  } catch (const FaultDetected& fault) {
    printMessage(fault.what());
    return kExitMismatch;
  } catch (const std::exception& error) {
    printMessage(error.what());
    return kExitOwnError;
  }
}

}  // namespace twofold::cli
