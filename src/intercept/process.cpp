#include "intercept/process.h"

#include <cstdio>

#include <unistd.h>

#include "support/text.h"

namespace twofold {
namespace {

std::unique_ptr<Journal> openJournal() {
  try {
    const auto directory = environmentValue(kRunDirectoryVariable);
    if (!directory) throw UsageError("it was not started by 'twofold run'");
    return std::make_unique<Journal>(*directory);
  } catch (const UsageError& error) {
    printMessage(formatted("process {} is checked, but in no record: {}", getpid(), error.what()));
    return std::make_unique<Journal>();
  }
}

// Whoever started this process may ignore its status. The journal is a new one, because the error
// may be that the process got none.
void recordStop(const char* cause) {
  const auto directory = environmentValue(kRunDirectoryVariable);
  try {
    if (directory) Journal(*directory).addStop(cause);
  } catch (const std::exception& error) {
    printMessage(formatted("that is in no record: {}", error.what()));
  }
}

}  // namespace

std::shared_ptr<RunState> processRun() {
  static std::mutex mutex;
  // Never destroyed: programs use the device from their own exit handlers.
  static auto& run = *new std::shared_ptr<RunState>;
  static int process = 0;
  const std::scoped_lock lock(mutex);
  if (process != getpid()) {
    run = std::make_shared<RunState>(optionsFromEnvironment(), openJournal());
    if (const auto directory = environmentValue(kInjectionVariable))
      run->injector = std::make_unique<Injector>(std::filesystem::path(*directory));
    process = getpid();
  }
  return run;
}

void stopProgram() {
  int status = kExitOwnError;
  try {
    throw;
  } catch (const FaultDetected& fault) {
    status = kExitMismatch;
    // Under `twofold run` the summary names it.
    const auto directory = environmentValue(kRunDirectoryVariable);
    if (!directory || access(directory->c_str(), F_OK) != 0) printMessage(fault.what());
  } catch (const std::exception& error) {
    printMessage(formatted("stopping the program: {}", error.what()));
    recordStop(error.what());
  }
  // All that the program printed so far came from checked data.
  if (ftrylockfile(stdout) == 0) fflush(stdout);
  _exit(status);
}

}  // namespace twofold
