#include <twofold/process_c.h>

#include "support/run_host.h"

size_t twofold_share(const void* memory, size_t bytes) {
  const twofold::RunHost* host = twofold::findRunHost();
  return host ? host->share(memory, bytes) : 0;
}
