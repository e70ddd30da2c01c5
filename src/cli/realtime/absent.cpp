// Stands in for the commands of the real-time component, in a build without it.
#include <twofold/error.h>

#include "cli/commands.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

[[noreturn]] void refuse(const char* command) {
  throw UsageError(formatted(
      "'twofold {}' is not in this build; build Twofold with TWOFOLD_WITH_REALTIME", command));
}

}  // namespace

int scheduleCommand(const ScheduleArguments& /*arguments*/) { refuse("schedule"); }

void requireGovernor() { refuse("govern"); }

int governCommand(const GovernArguments& /*arguments*/) { refuse("govern"); }

}  // namespace twofold::cli
