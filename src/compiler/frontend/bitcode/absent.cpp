// Stands in for the finaliser in a build without offload, or without the CUDA toolkit's libdevice.
#include "compiler/frontend/bitcode/finalise.h"

namespace twofold::compiler {

CompileResult finalise(const CompileRequest& /*request*/) {
  return {.error = "Twofold was built without offload, or without a CUDA toolkit"};
}

}  // namespace twofold::compiler
