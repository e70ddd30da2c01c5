// Queues, events, callbacks and threads.
#include <atomic>
#include <thread>

#include "intercept/client/client.h"

namespace client {
namespace {

cl_int statusOf(cl_event event) {
  return query<cl_int>(cl.GetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

void severalQueues(Client& client) {
  cl_command_queue second = client.createQueue();
  Tracked data = client.track();
  cl_event last = client.advance(data);
  for (cl_uint round = 0; round < 3; ++round) {
    ok(cl.Flush(client.queue));
    cl_event advanced = client.advance(data, second, {last});
    cl_event filled = nullptr;
    ok(cl.EnqueueFillBuffer(second, data.buffer, &round, sizeof round, 0, sizeof round, 1,
                            &advanced, &filled));
    data.expected[0] = round;
    ok(cl.Flush(second));
    last = client.advance(data, client.queue, {filled});
  }
  client.verify(data);
}

void outOfOrderQueue(Client& client) {
  constexpr cl_command_queue_properties kOutOfOrder = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  const auto supported = query<cl_command_queue_properties>(cl.GetDeviceInfo, client.device,
                                                            CL_DEVICE_QUEUE_PROPERTIES);
  skipUnless((supported & kOutOfOrder) != 0, "out-of-order queues");
  cl_command_queue queue = client.createQueue(kOutOfOrder);
  Tracked left = client.track();
  Tracked right = client.track(pattern(2));
  cl_event leftDone = client.advance(left, queue);
  cl_event rightDone = client.advance(right, queue);
  for (cl_uint round = 0; round < 3; ++round) {
    cl_event filled = nullptr;
    ok(cl.EnqueueFillBuffer(queue, left.buffer, &round, sizeof round, 0, sizeof round, 1, &leftDone,
                            &filled));
    left.expected[0] = round;
    leftDone = client.advance(left, queue, {filled});
    rightDone = client.advance(right, queue, {rightDone});
  }
  ok(cl.EnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr));
  cl_kernel add = client.kernel("add");
  setArguments(add, left.buffer, left.buffer, right.buffer);
  enqueue(queue, add);
  for (size_t item = 0; item < kCount; ++item) left.expected[item] += right.expected[item];
  ok(cl.Finish(queue));
  client.verify(left);
}

void requireKernelEvent(cl_event event, cl_command_queue queue) {
  require(query<cl_command_type>(cl.GetEventInfo, event, CL_EVENT_COMMAND_TYPE) ==
              CL_COMMAND_NDRANGE_KERNEL,
          "a kernel's event");
  require(query<cl_command_queue>(cl.GetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == queue,
          "the program's own queue");
}

void events(Client& client) {
  Tracked data = client.track();
  cl_event first = client.advance(data);
  requireKernelEvent(first, client.queue);
  cl_event second = client.advance(data, client.queue, {first});
  ok(cl.ReleaseEvent(first));
  ok(cl.WaitForEvents(1, &second));
  require(statusOf(second) == CL_COMPLETE, "completion after the wait");
  cl_ulong time = 0;
  require(cl.GetEventProfilingInfo(second, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr) ==
              CL_PROFILING_INFO_NOT_AVAILABLE,
          "no profile from a queue without profiling");
  client.verify(data);
}

void profiling(Client& client) {
  cl_command_queue queue = client.createQueue(CL_QUEUE_PROFILING_ENABLE);
  Tracked data = client.track();
  Events launches{client.advance(data, queue)};
  cl_event gate = cl.CreateUserEvent(client.context, Checked());
  launches.push_back(client.advance(data, queue, {gate}));
  ok(cl.SetUserEventStatus(gate, CL_COMPLETE));
  ok(cl.Finish(queue));
  cl_ulong previousEnd = 0;
  for (cl_event event : launches) {
    requireKernelEvent(event, queue);
    const auto at = [&](cl_uint key) {
      return query<cl_ulong>(cl.GetEventProfilingInfo, event, key);
    };
    const cl_ulong start = at(CL_PROFILING_COMMAND_START);
    require(at(CL_PROFILING_COMMAND_QUEUED) <= at(CL_PROFILING_COMMAND_SUBMIT) &&
                at(CL_PROFILING_COMMAND_SUBMIT) <= start && previousEnd <= start &&
                start < at(CL_PROFILING_COMMAND_END),
            "time stamps in order");
    previousEnd = at(CL_PROFILING_COMMAND_END);
  }
  client.verify(data);
}

void userEvent(Client& client) {
  cl_command_queue gated = client.createQueue();
  Tracked data = client.track();
  client.advance(data);
  ok(cl.Finish(client.queue));
  cl_event gate = cl.CreateUserEvent(client.context, Checked());
  client.advance(data, gated, {gate});
  const cl_uint word = 17;
  ok(cl.EnqueueFillBuffer(gated, data.buffer, &word, sizeof word, 0, sizeof word, 0, nullptr,
                          nullptr));
  data.expected[0] = word;
  cl_event last = client.advance(data, gated);
  Words seen(kCount);
  ok(cl.EnqueueReadBuffer(gated, data.buffer, CL_FALSE, 0, kBytes, seen.data(), 0, nullptr,
                          nullptr));
  ok(cl.Flush(gated));
  require(statusOf(last) > CL_COMPLETE, "the launch to wait for the user event");
  ok(cl.SetUserEventStatus(gate, CL_COMPLETE));
  ok(cl.Finish(gated));
  require(seen == data.expected, "the result behind the user event");
  client.advance(data);
  client.verify(data);
}

void launchBesideOpenUserEvent(Client& client) {
  Tracked data = client.track();
  cl_event open = cl.CreateUserEvent(client.context, Checked());
  client.advance(data);
  client.advance(data);
  client.verify(data);
  ok(cl.SetUserEventStatus(open, CL_COMPLETE));
}

void failedUserEvent(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  client.verify(data);
  Tracked lost = client.track();
  cl_command_queue doomed = client.createQueue();
  cl_event gate = cl.CreateUserEvent(client.context, Checked());
  cl_event cancelled = client.advance(lost, doomed, {client.advance(lost, doomed, {gate})});
  ok(cl.SetUserEventStatus(gate, -1));
  cl.WaitForEvents(1, &cancelled);  // Drivers differ in what this returns.
  require(statusOf(cancelled) < 0, "the launch to fail with its user event");
  client.advance(data);
  client.verify(data);
}

struct Relay {
  Client* client;
  Tracked data;
  cl_event launch = nullptr;
  std::atomic<int> calls = 0;

  void awaitCall() const {
    while (calls == 0) std::this_thread::yield();
  }
};

void callback(Client& client) {
  Relay relay{&client, client.track()};
  relay.launch = client.advance(relay.data);
  const auto notice = [](cl_event event, cl_int status, void* data) {
    auto* state = static_cast<Relay*>(data);
    require(event == state->launch && status == CL_COMPLETE, "the launch's event, complete");
    ++state->calls;
  };
  ok(cl.SetEventCallback(relay.launch, CL_COMPLETE, notice, &relay));
  ok(cl.ReleaseEvent(relay.launch));
  ok(cl.Flush(client.queue));
  relay.awaitCall();
  client.verify(relay.data);
  require(relay.calls == 1, "one call");
}

void callbackThatEnqueues(Client& client) {
  Relay relay{&client, client.track()};
  const auto launchAgain = [](cl_event, cl_int, void* data) {
    auto* state = static_cast<Relay*>(data);
    state->client->advance(state->data);
    ++state->calls;
  };
  ok(cl.SetEventCallback(client.advance(relay.data), CL_COMPLETE, launchAgain, &relay));
  ok(cl.Flush(client.queue));
  relay.awaitCall();
  client.verify(relay.data);
}

// Half of the threads share a queue.
void threads(Client& client) {
  std::vector<std::jthread> workers;
  for (cl_uint index = 0; index < 4; ++index) {
    cl_command_queue queue = index < 2 ? client.queue : client.createQueue();
    workers.emplace_back([&client, index, queue, kernel = client.kernel("advance")] {
      for (cl_uint round = 0; round < 5; ++round) {
        Tracked data = client.track(pattern(index + round));
        setArguments(kernel, data.buffer);
        for (int launch = 0; launch < 2; ++launch) {
          enqueue(queue, kernel);
          advanceOnHost(data.expected);
        }
        ok(cl.Finish(queue));
        client.verify(data);
        ok(cl.ReleaseMemObject(data.buffer));
      }
    });
  }
}

void severalContexts(Client& client) {
  Client second({});
  Tracked mine = client.track();
  Tracked theirs = second.track(pattern(2));
  client.advance(mine);
  second.advance(theirs);
  client.verify(mine);
  second.verify(theirs);
}

}  // namespace

Scenarios eventScenarios() {
  return {{"SeveralQueues", severalQueues},
          {"OutOfOrderQueue", outOfOrderQueue},
          {"Events", events},
          {"Profiling", profiling},
          {"UserEvent", userEvent},
          {"LaunchBesideOpenUserEvent", launchBesideOpenUserEvent},
          {"FailedUserEvent", failedUserEvent},
          {"Callback", callback},
          {"CallbackThatEnqueues", callbackThatEnqueues},
          {"Threads", threads},
          {"SeveralContexts", severalContexts}};
}

}  // namespace client
