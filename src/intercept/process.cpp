#include "intercept/process.h"

#include <atomic>
#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "intercept/child_environment.h"
#include "intercept/fault_callback.h"
#include "record/run_link.h"
#include "runtime/check/caught_faults.h"
#include "support/text.h"

namespace twofold {
namespace {

// A process that has changed its user must not be stopped for files that it can no longer open.
Options optionsWithinReach(Journal& journal) {
  Options options = optionsFromEnvironment();
  const auto dropIfDenied = [&](std::string& file, int mode, const char* consequence) {
    if (file.empty() || faccessat(AT_FDCWD, file.c_str(), mode, AT_EACCESS) == 0 || errno != EACCES)
      return;
    journal.addNote(formatted("a process of user {} may not open {}, so {}", geteuid(),
                              std::exchange(file, ""), consequence));
  };
  dropIfDenied(options.logFile, W_OK, "its events are not in that log");
  dropIfDenied(options.quarantineFile, R_OK, "it does not leave those units out");
  return options;
}

std::unique_ptr<Journal> openJournal() {
  joinRun();
  if (!RunLink::ofProcess()) {
    printMessage(formatted(
        "process {} is checked, but in no record: it was not started by 'twofold run'", getpid()));
  }
  return std::make_unique<Journal>(RunLink::ofProcess());
}

// Whoever started this process may ignore its status.
void recordStop(const char* cause) {
  if (const RunLink* run = RunLink::ofProcess()) run->post(NoticeBoard::Kind::Stop, {cause});
}

// Of this process's run state, once it has one.
std::atomic<const Journal*> processJournal = nullptr;

// If the fault is in the run's record, the summary names it.
void reportFault(const FaultDetected& fault) {
  const Journal* journal = processJournal;
  const bool isRecorded = journal && journal->isShared();
  if (!isRecorded) recordStop(fault.what());
  if (!isRecorded || !RunLink::ofProcess()->isReachable()) printMessage(fault.what());
}

}  // namespace

std::shared_ptr<Run> processRun() {
  static std::mutex mutex;
  // Never destroyed: programs use the device from their own exit handlers.
  static auto& run = *new std::shared_ptr<Run>;
  static int process = 0;
  const std::scoped_lock lock(mutex);
  if (process != getpid()) {
    std::unique_ptr<Journal> journal = openJournal();
    Options options = optionsWithinReach(*journal);
    options.onFault = [goesOn = options.onMismatch == Policy::Continue](const FaultRecord& fault) {
      const bool isUnhandled = !fault.recovered && !fault.raised;
      if (isUnhandled) noteFaultLetPass();
      callFaultCallback(fault, isUnhandled && !goesOn);
    };
    const auto campaign = environmentValue(kInjectionVariable);
    run = std::make_shared<Run>(
        options, std::move(journal),
        campaign ? std::make_unique<Injector>(std::filesystem::path(*campaign)) : nullptr,
        watchFromEnvironment());
    processJournal = run->journal.get();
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
    reportFault(fault);
  } catch (const std::exception& error) {
    printMessage(formatted("stopping the program: {}", error.what()));
    recordStop(error.what());
  }
  // All that the program printed so far came from checked data.
  if (ftrylockfile(stdout) == 0) fflush(stdout);
  _exit(status);
}

}  // namespace twofold
