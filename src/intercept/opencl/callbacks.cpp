#include "intercept/opencl/callbacks.h"

#include <semaphore>

namespace twofold::opencl {
namespace {

using namespace std::chrono_literals;

// Nearly all callbacks end within this, and then it does not matter what the driver would do.
constexpr auto kGrace = 100ms;

// Holds a marker's callback, and sees whether a wait for the marker returns meanwhile.
bool probeCallsBackFirst(cl_context context, cl_device_id device) {
  struct Probe {
    std::binary_semaphore waitReturned{0};
    std::atomic<bool> callbackEnded = false;
  };
  const auto hold = [](cl_event, cl_int, void* data) {
    const std::unique_ptr<std::shared_ptr<Probe>> probe(static_cast<std::shared_ptr<Probe>*>(data));
    std::ignore = (*probe)->waitReturned.try_acquire_for(2 * kGrace);
    (*probe)->callbackEnded = true;
  };
  const std::unique_ptr<_cl_command_queue, decltype(Api::clReleaseCommandQueue)> queue(
      next().clCreateCommandQueue(context, device, 0, nullptr), next().clReleaseCommandQueue);
  cl_event gate = queue ? next().clCreateUserEvent(context, nullptr) : nullptr;
  if (!gate) return false;
  cl_event created = nullptr;
  next().clEnqueueMarkerWithWaitList(queue.get(), 1, &gate, &created);
  const EventHandle marker(next(), created);
  const auto probe = std::make_shared<Probe>();
  auto shared = std::make_unique<std::shared_ptr<Probe>>(probe);
  if (marker && next().clSetEventCallback(created, CL_COMPLETE, hold, shared.get()) == CL_SUCCESS)
    std::ignore = shared.release();
  // The wait must have begun by the time that the marker ends.
  interceptor().gateWorker.post([held = EventHandle(next(), gate)] {
    std::this_thread::sleep_for(kGrace / 5);
    next().clSetUserEventStatus(held.get(), CL_COMPLETE);
  });
  next().clFinish(queue.get());
  const bool calledBackFirst = probe->callbackEnded;
  probe->waitReturned.release();
  return calledBackFirst;
}

bool callsBackFirst(cl_command_queue queue) {
  static std::atomic<cl_device_id> known = nullptr;
  auto* device = query<cl_device_id>(next().clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  auto* context = query<cl_context>(next().clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  if (device != known && probeCallsBackFirst(context, device)) known = device;
  return device == known;
}

}  // namespace

// With any other driver, a callback may need what the waiting thread holds.
void awaitCallbacks(cl_command_queue queue) {
  Worker& worker = interceptor().callbackWorker;
  worker.awaitIdle(kGrace);
  if (worker.hasTaskFor(queue) && callsBackFirst(queue)) worker.finishTasksFor(queue);
}

void awaitCallbacks(std::span<const cl_event> events) {
  Worker& worker = interceptor().callbackWorker;
  worker.awaitIdle(kGrace);
  for (cl_event event : events) {
    if (worker.hasTaskFor(event) && callsBackFirst(query<cl_command_queue>(
                                        next().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE)))
      worker.finishTasksFor(event);
  }
}

void awaitEarlierCallbacks(cl_command_queue queue) {
  if (!interceptor().callbackWorker.hasTaskFor(queue)) return;
  const auto properties =
      query<cl_command_queue_properties>(next().clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) awaitCallbacks(queue);
}

}  // namespace twofold::opencl
