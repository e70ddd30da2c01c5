// Every way in which a program learns that work is complete. Each first collects all verdicts of
// the context, since an event on one queue can stand for launches on another.
#include "intercept/opencl/callbacks.h"
#include "intercept/opencl/gate.h"
#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

cl_context contextOf(cl_event event) {
  return query<cl_context>(next().clGetEventInfo, event, CL_EVENT_CONTEXT);
}

cl_int afterWait(cl_int status, cl_context context, const auto& awaited) {
  interceptor().settle(context);
  if (context && status != CL_SUCCESS) failCancelledGates(*interceptor().contextFor(context));
  if (context) awaitCallbacks(awaited);
  interceptor().releaseBuried();
  return status;
}

cl_int finish(cl_command_queue queue) {
  const cl_int status = next().clFinish(queue);
  return afterWait(status, query<cl_context>(next().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT),
                   queue);
}

cl_int wait(cl_uint count, const cl_event* events) {
  const cl_int status = next().clWaitForEvents(count, events);
  const bool waited =
      status == CL_SUCCESS || status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  return waited ? afterWait(status, contextOf(events[0]), std::span(events, count)) : status;
}

cl_int getInfo(cl_event event, cl_event_info key, size_t size, void* value, size_t* sizeOut) {
  const cl_int status = next().clGetEventInfo(event, key, size, value, sizeOut);
  if (status != CL_SUCCESS || !value) return status;
  if (key == CL_EVENT_COMMAND_EXECUTION_STATUS && *static_cast<cl_int*>(value) == CL_COMPLETE) {
    interceptor().settle(contextOf(event));
  } else if (key == CL_EVENT_COMMAND_TYPE && interceptor().events.find(event)) {
    *static_cast<cl_command_type*>(value) = CL_COMMAND_NDRANGE_KERNEL;
  }
  return status;
}

// A protected launch lasts from the start of its first command to the end of its check.
cl_int getProfile(cl_event event, cl_profiling_info key, size_t size, void* value,
                  size_t* sizeOut) {
  const cl_int status = next().clGetEventProfilingInfo(event, key, size, value, sizeOut);
  if (status != CL_SUCCESS) return status;
  // Only a complete command has a profile.
  interceptor().settle(contextOf(event));
  const std::shared_ptr<EventEntry> entry = interceptor().events.find(event);
  if (!entry) return status;
  const bool atEnd = key == CL_PROFILING_COMMAND_END || key == CL_PROFILING_COMMAND_COMPLETE;
  const EventHandle& command = atEnd ? entry->lastCommand : entry->firstCommand;
  return command ? next().clGetEventProfilingInfo(command.get(), key, size, value, sizeOut)
                 : status;
}

cl_int setCallback(cl_event event, cl_int wanted,
                   void(CL_CALLBACK* callback)(cl_event, cl_int, void*), void* data) {
  cl_context context = contextOf(event);
  // The end of a user event says nothing of any launch.
  const bool isUsers = context && query<cl_command_type>(next().clGetEventInfo, event,
                                                         CL_EVENT_COMMAND_TYPE) == CL_COMMAND_USER;
  if (!context || !callback || isUsers)
    return next().clSetEventCallback(event, wanted, callback, data);
  // Through the hooks, so that the event's entry outlives the program's own reference.
  const auto call = [=, held = EventHandle::retain(interceptor().hooked, event)](cl_int status) {
    if (wanted == CL_COMPLETE) interceptor().settle(context);
    callback(held.get(), status, data);
  };
  return whenEventReaches(event, wanted, interceptor().callbackWorker, call);
}

cl_event createUserEvent(cl_context handle, cl_int* status) {
  cl_event event = next().clCreateUserEvent(handle, status);
  if (!event) return event;
  const std::shared_ptr<ContextEntry> context = interceptor().contextFor(handle);
  const std::scoped_lock lock(context->mutex);
  // From here on launches are gated, so none is pending once the calls under way have ended.
  context->openUserEvents.insert(event);
  context->waitingCalls.awaitIdle();
  context->settle();
  return event;
}

// One that fails stays open: it can still cancel launches, which only the gated path allows for.
cl_int setUserEventStatus(cl_event event, cl_int outcome) {
  cl_context handle = contextOf(event);
  const std::shared_ptr<ContextEntry> context = handle ? interceptor().contextFor(handle) : nullptr;
  if (context && outcome != CL_COMPLETE) {
    // Keeps the gates from releasing their events while the driver is still cancelling them.
    const std::scoped_lock lock(context->mutex);
    const cl_int status = next().clSetUserEventStatus(event, outcome);
    failCancelledGates(*context);
    return status;
  }
  const cl_int status = next().clSetUserEventStatus(event, outcome);
  if (context && status == CL_SUCCESS) {
    const std::scoped_lock lock(context->mutex);
    context->openUserEvents.erase(event);
  }
  return status;
}

}  // namespace

cl_int enqueueHolding(cl_command_queue queue, const std::function<cl_int()>& enqueue) {
  auto* context = query<cl_context>(next().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  cl_event created = context ? createUserEvent(context, nullptr) : nullptr;
  if (!created) return enqueue();
  const auto release = [open = EventHandle(next(), created)](cl_int) {
    setUserEventStatus(open.get(), CL_COMPLETE);
  };
  const cl_int status = enqueue();
  // Out of order, only a marker waits for the command. OpenClQueue::mark would end before it.
  cl_event marker = nullptr;
  next().clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker);
  // The task holds the marker, since PoCL aborts when it cancels an event that nobody holds.
  const auto task = [release, held = EventHandle(next(), marker)](cl_int end) { release(end); };
  if (!marker ||
      whenEventReaches(marker, CL_COMPLETE, interceptor().gateWorker, task) != CL_SUCCESS)
    release(CL_COMPLETE);
  next().clFlush(queue);
  return status;
}

cl_int whenEventReaches(cl_event event, cl_int status, Worker& worker,
                        std::function<void(cl_int)> task) {
  struct Registration {
    Worker* worker;
    std::function<void(cl_int)> task;
    Worker::Subjects subjects;
  };
  const auto relay = [](cl_event, cl_int actual, void* data) {
    // Destroyed on the worker too: releasing objects here could deadlock the driver.
    auto* registration = static_cast<Registration*>(data);
    registration->worker->post(
        [registration, actual] {
          const std::unique_ptr<Registration> owned(registration);
          guarded([&] { owned->task(actual); });
        },
        registration->subjects);
  };
  auto* queue = query<cl_command_queue>(next().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
  auto registration =
      std::make_unique<Registration>(Registration{&worker, std::move(task), {queue, event}});
  const cl_int result = next().clSetEventCallback(event, status, relay, registration.get());
  // NOLINTNEXTLINE(bugprone-unused-return-value): the driver holds it until the relay runs
  if (result == CL_SUCCESS) registration.release();
  return result;
}

void hookEvents(Api& hooks) {
  hooks.clFinish = finish;
  hooks.clWaitForEvents = wait;
  hooks.clGetEventInfo = getInfo;
  hooks.clGetEventProfilingInfo = getProfile;
  hooks.clSetEventCallback = setCallback;
  hooks.clCreateUserEvent = createUserEvent;
  hooks.clSetUserEventStatus = setUserEventStatus;
  countReferences<&Interceptor::events, &Api::clRetainEvent, &Api::clReleaseEvent>(hooks);
}

}  // namespace twofold::opencl
