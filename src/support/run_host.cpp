#include "support/run_host.h"

#include <dlfcn.h>

#include "support/initial_environment.h"
#include "support/origin.h"

namespace twofold {

const RunHost* findRunHost() {
  static const RunHost* const host = []() -> const RunHost* {
    const auto ask =
        reinterpret_cast<const RunHost* (*)(const char*)>(dlsym(RTLD_DEFAULT, kRunHostFunction));
    const RunHost* found = ask ? ask(ownVersion()) : nullptr;
    if (found) rememberEnvironment({found->environment, found->variables});
    return found;
  }();
  return host;
}

void* findOwnFunction(void* library, const char* name) {
  const RunHost* host = findRunHost();
  return host ? host->beneathHooks(library, name) : dlsym(library, name);
}

}  // namespace twofold
