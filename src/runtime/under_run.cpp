#include "runtime/under_run.h"

#include "record/run_link.h"
#include "runtime/config/settings.h"
#include "support/run_host.h"

namespace twofold {

Options optionsUnderRun(Options own) {
  if (!findRunHost()) return own;
  if (const Options run = optionsFromEnvironment(); !run.bundle.empty()) {
    own.bundle = run.bundle;
    own.freeze = run.freeze;
  }
  return own;
}

std::unique_ptr<Journal> journalUnderRun() {
  return std::make_unique<Journal>(findRunHost() ? RunLink::ofProcess() : nullptr);
}

}  // namespace twofold
