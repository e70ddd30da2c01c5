// Kernels in ordinary C++, for the CPU and the GPU: see docs/offload.md.
#pragma once

#include <twofold/offload/atomic.h>
#include <twofold/offload/host_function.h>
#include <twofold/offload/memory.h>
#include <twofold/offload/parallel_for.h>
#include <twofold/offload/signal.h>
