// Interposers for the functions that pass by the layer, and whose parameters Twofold does not read.
#pragma once

#include "intercept/interposer.h"

namespace twofold::opencl {

/// For a command that may touch any buffer of its queue's context.
void runMemoryCommand(const InterposedCall& call);

/// For a function that Twofold does not know, which may touch any context. It lists each call.
void runUnseenWork(const InterposedCall& call);

}  // namespace twofold::opencl
