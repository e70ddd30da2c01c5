// Memory that a graph allocates. The driver would choose its addresses, beside which no mirror can
// lie, so it comes from the heap instead and lasts as long as the graphs that name it. These need
// the interceptor's lock, and may wait.
#pragma once

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {

/// For a stream that is being captured. Nothing where the driver should add its node.
std::optional<CUdeviceptr> allocateInCapture(Interceptor& state, CUstream stream, size_t size);
void freeInCapture(Interceptor& state, CUstream stream, CUdeviceptr address);
/// Whether the program's free must leave it alone, since a graph may allocate it again.
bool belongsToGraph(CUdeviceptr address);

}  // namespace twofold::cuda
