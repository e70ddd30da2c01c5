// For programs that link the library. Under Twofold the preloaded library does the work.
#include <twofold/process_c.h>

#include "support/run_host.h"

namespace {

template <class Result, class... Parameters>
Result callHost(const char* name, Result outside, Parameters... arguments) {
  const twofold::RunHost* host = twofold::findRunHost();
  if (!host) return outside;
  return reinterpret_cast<Result (*)(Parameters...)>(host->processFunction(name))(arguments...);
}

template <class... Parameters>
void tellHost(const char* name, Parameters... arguments) {
  if (const twofold::RunHost* host = twofold::findRunHost())
    reinterpret_cast<void (*)(Parameters...)>(host->processFunction(name))(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): C
twofold_mode twofold_current_mode() { return callHost(__func__, TWOFOLD_OUTSIDE); }
void twofold_take_verdicts() { tellHost(__func__); }
char* twofold_process_record() { return callHost<char*>(__func__, nullptr); }
void twofold_set_step(const char* name) { tellHost(__func__, name); }
void twofold_on_fault(twofold_fault_callback callback, void* data) {
  tellHost(__func__, callback, data);
}
void twofold_begin_region(twofold_region kind) { tellHost(__func__, kind); }
void twofold_end_region(twofold_region kind) { tellHost(__func__, kind); }
twofold_block* twofold_begin_checked() { return callHost<twofold_block*>(__func__, nullptr); }
twofold_outcome twofold_end_checked(twofold_block* block) {
  return callHost(__func__, TWOFOLD_UNCHECKED, block);
}
void twofold_memory_restored() { tellHost(__func__); }
size_t twofold_share(const void* memory, size_t bytes) {
  return callHost(__func__, size_t{0}, memory, bytes);
}
// NOLINTEND(readability-identifier-naming)
