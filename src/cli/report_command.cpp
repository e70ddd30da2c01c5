#include <twofold/error.h>

#include "cli/commands.h"

namespace twofold::cli {

int reportCommand(const ReportArguments& /*arguments*/) { throw Error("not built yet"); }

}  // namespace twofold::cli
