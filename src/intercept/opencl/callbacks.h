// The program's event callbacks run on a worker, after the verdicts. But some drivers call back
// before a wait returns, and programs come to rely on it.
#pragma once

#include <span>

#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {

// Each is for when the driver's wait has returned, and waits as long as the driver would have. Call
// them without a lock.
/// After a wait for all of a queue.
void awaitCallbacks(cl_command_queue queue);
void awaitCallbacks(std::span<const cl_event> events);
/// After a blocking command.
void awaitEarlierCallbacks(cl_command_queue queue);

}  // namespace twofold::opencl
