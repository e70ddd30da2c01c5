#include "intercept/opencl/gate.h"

#include <algorithm>

namespace twofold::opencl {

// It holds the events of all its commands: PoCL aborts when it cancels one that nobody holds.
struct Gate {
  std::shared_ptr<ContextEntry> context;
  std::shared_ptr<Protector> protector;
  std::shared_ptr<Stream> stream;
  OpenClQueue::SpanEvents span;
  EventHandle userEvent;
  EventHandle marker;
};

namespace {

constexpr const char* kCancelled = "it was cancelled, because an event that it waited for failed";

cl_int statusOfLaunch(const Gate& gate) {
  return query<cl_int>(next().clGetEventInfo, gate.span.last.get(),
                       CL_EVENT_COMMAND_EXECUTION_STATUS);
}

void openGate(const std::shared_ptr<Gate>& gate) {
  ContextEntry& context = *gate->context;
  {
    const std::scoped_lock lock(context.mutex);
    if (!gate->stream) return;
    if (statusOfLaunch(*gate) < 0) return failCancelledGates(context);
    // The program's queue is stuck behind the gate.
    gate->stream->moveTo(gate->protector->device().createQueue());
    const std::shared_ptr<Stream> stream = gate->stream;
    stream->settle();
    gate->stream.reset();
    context.openUserEvents.erase(gate->userEvent.get());
    context.gates.erase(gate);
  }
  next().clSetUserEventStatus(gate->userEvent.get(), CL_COMPLETE);
}

// On an out-of-order queue PoCL makes a marker wait for all earlier commands, whatever its list.
EventHandle commandBehind(cl_event event, const ContextEntry& context, cl_command_queue queue) {
  cl_event done = nullptr;
  const auto properties =
      query<cl_command_queue_properties>(next().clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) {
    check(next().clEnqueueMarkerWithWaitList(queue, 1, &event, &done),
          "clEnqueueMarkerWithWaitList");
    return {next(), done};
  }
  const cl_uint zero = 0;
  cl_int status = CL_SUCCESS;
  const MemoryHandle scratch(
      next(), next().clCreateBuffer(context.handle, 0, sizeof zero, nullptr, &status));
  check(status, "clCreateBuffer");
  check(next().clEnqueueFillBuffer(queue, scratch.get(), &zero, sizeof zero, 0, sizeof zero, 1,
                                   &event, &done),
        "clEnqueueFillBuffer");
  return {next(), done};
}

}  // namespace

EventHandle closeGate(const QueueEntry& queue, std::shared_ptr<Stream> stream,
                      OpenClQueue::SpanEvents span, cl_command_queue handle) {
  const auto gate = std::make_shared<Gate>(
      Gate{queue.context, queue.protector, std::move(stream), std::move(span)});
  cl_int status = CL_SUCCESS;
  cl_event userEvent = next().clCreateUserEvent(queue.context->handle, &status);
  check(status, "clCreateUserEvent");
  gate->userEvent = EventHandle(next(), userEvent);
  gate->marker = commandBehind(userEvent, *queue.context, handle);
  queue.context->openUserEvents.insert(userEvent);
  queue.context->gates.insert(gate);

  // Weak, because the callback for a cancelled launch may never come.
  const auto open = [weak = std::weak_ptr(gate)](cl_int) {
    if (const auto closed = weak.lock()) openGate(closed);
  };
  check(whenEventReaches(gate->span.last.get(), CL_COMPLETE, interceptor().gateWorker, open),
        "clSetEventCallback");
  return gate->marker;
}

void failCancelledGates(ContextEntry& context) {
  const std::scoped_lock lock(context.mutex);
  // Failing one gate can cancel further launches.
  for (;;) {
    const auto found = std::ranges::find_if(
        context.gates, [](const auto& gate) { return statusOfLaunch(*gate) < 0; });
    if (found == context.gates.end()) return;
    const std::shared_ptr<Gate> gate = context.gates.extract(found).value();
    gate->stream->abandon({ReasonCode::Cancelled, kCancelled});
    gate->stream.reset();
    context.openUserEvents.erase(gate->userEvent.get());
    next().clSetUserEventStatus(gate->userEvent.get(), statusOfLaunch(*gate));
  }
}

}  // namespace twofold::opencl
