// Tells the program's own function of faults. That happens on a thread of ours, because the thread
// that finds a fault holds the runtime's lock, and the function may need an interpreter's.
#pragma once

#include <twofold/process_c.h>
#include <twofold/record.h>

namespace twofold {

/// As twofold_on_fault.
void setFaultCallback(twofold_fault_callback callback, void* data);

/// Waits briefly for the function if `endsProcess`.
void callFaultCallback(const FaultRecord& fault, bool endsProcess);

bool isInFaultCallback();

}  // namespace twofold
