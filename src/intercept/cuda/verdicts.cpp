#include "intercept/cuda/verdicts.h"

#include <dlfcn.h>

#include "intercept/cuda/watch.h"

namespace twofold::cuda {

void takeVerdicts() {
  // A program that uses only OpenCL must not get the CUDA driver loaded for this.
  static std::atomic<bool> hasDriver = false;
  if (!hasDriver && !dlopen(kDriverLibrary, RTLD_LAZY | RTLD_NOLOAD)) return;
  hasDriver = true;
  if (hasParentsContexts()) return;
  const Locked state;
  if (state->openCaptures != 0) return;
  state->settleAll();
  for (const std::shared_ptr<UnchangedRoute>& route : state->routes.all()) route->takeVerdicts();
  if (!state->watch) return;
  for (const auto& [handle, context] : std::map(state->contexts)) state->watch->finish(*context);
}

}  // namespace twofold::cuda
