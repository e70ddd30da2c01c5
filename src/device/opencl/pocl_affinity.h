// PoCL's partitions stay on separate cores only if POCL_AFFINITY=1. It then pins its Nth thread to
// CPU N whatever the process's mask is, and aborts if there is no such CPU.
#pragma once

#include "support/subprocess.h"

namespace twofold::opencl {

/// What to change in the environment so that PoCL pins its threads if each would land on a CPU that
/// the process may use, and otherwise does not. A choice of the user's own stays.
EnvironmentChanges poclAffinityChanges();

/// Makes those changes in this process. Call it before PoCL starts.
void choosePoclAffinity();

}  // namespace twofold::opencl
