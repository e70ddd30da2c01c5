#include <twofold/error.h>

#include "cli/commands.h"

namespace twofold::cli {

int screenCommand(const ScreenArguments& /*arguments*/) { throw Error("not built yet"); }

}  // namespace twofold::cli
