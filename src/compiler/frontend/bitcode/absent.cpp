// Stands in for the finaliser where there is no CUDA toolkit, and so no libdevice and no GPU agent.
#include "compiler/frontend/bitcode/finalise.h"

namespace twofold::compiler {

CompileResult finalise(const CompileRequest& /*request*/) {
  return {.error = "Twofold was built without a CUDA toolkit"};
}

}  // namespace twofold::compiler
