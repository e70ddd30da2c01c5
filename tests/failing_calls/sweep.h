// Runs a program that recovers from a planted fault again and again, and fails another of the
// driver's calls each time.
#pragma once

#include "intercept/protected_run.h"

namespace twofold::test {

struct Recovery {
  std::string name;
  /// They plant the fault.
  Strings options;
  /// A client that opens a FailureWindow. The call's number and the failure's kind are appended.
  Strings command;
  EnvironmentChanges environment;
  /// How the client words each error that the driver may be made to give.
  Strings driverErrors;
};

void PrintTo(const Recovery& recovery, std::ostream* out);

inline constexpr uint64_t kEveryCall = UINT64_MAX;

/// Each run must end with the right data, be stopped with 86, or hand the program the driver's
/// error. It tries about `mostCalls` calls, evenly spaced, each as a passing and a lasting failure.
void expectToFailClosed(const Recovery& recovery, uint64_t mostCalls);

}  // namespace twofold::test
