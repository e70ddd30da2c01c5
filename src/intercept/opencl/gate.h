// While a user event is open, no call of ours may wait. So each launch is followed by a gate: a
// user event of ours, which holds back all that depends on the launch until a worker has its
// verdict.
#pragma once

#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {

/// Puts a gate behind the one launch of an Isolated stream, and gives the event that stands for
/// both. The caller holds the context's lock.
EventHandle closeGate(const QueueEntry& queue, std::shared_ptr<Stream> stream,
                      OpenClQueue::SpanEvents span, cl_command_queue handle);

/// Lists the gated launches that a failed event has cancelled, and fails their gates. PoCL calls no
/// callback for those, and other drivers may call it only after the process has ended.
void failCancelledGates(ContextEntry& context);

}  // namespace twofold::opencl
