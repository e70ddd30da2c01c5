// Each way in which a program can come by a launch's result, or learn that it is there.
#include <atomic>
#include <thread>

#include "intercept/client/client.h"

namespace client {
namespace {

struct Launched {
  Client& client;
  cl_command_queue queue;
  cl_mem buffer;
  cl_event event;
};

void poll(const Launched& launch, auto isDone) {
  ok(cl.Flush(launch.queue));
  while (!isDone()) std::this_thread::yield();
}

void read(const Launched& launch, cl_bool blocking) {
  static Words words(kCount);
  cl_event done = nullptr;
  ok(cl.EnqueueReadBuffer(launch.queue, launch.buffer, blocking, 0, kBytes, words.data(), 0,
                          nullptr, &done));
  if (blocking) return;
  // A program can watch its memory, and then needs no further call.
  const volatile cl_uint& last = words.back();
  poll(launch, [&] { return last != 0; });
}

void map(const Launched& launch) {
  cl.EnqueueMapBuffer(launch.queue, launch.buffer, CL_TRUE, CL_MAP_READ, 0, kBytes, 0, nullptr,
                      nullptr, Checked());
}

void waitOnAnotherQueue(const Launched& launch) {
  cl_event marker = nullptr;
  ok(cl.Flush(launch.queue));
  ok(cl.EnqueueMarkerWithWaitList(launch.client.createQueue(), 1, &launch.event, &marker));
  ok(cl.WaitForEvents(1, &marker));
}

void pollStatus(const Launched& launch) {
  poll(launch, [&] {
    return query<cl_int>(cl.GetEventInfo, launch.event, CL_EVENT_COMMAND_EXECUTION_STATUS) ==
           CL_COMPLETE;
  });
}

void pollProfile(const Launched& launch) {
  cl_ulong end = 0;
  poll(launch, [&] {
    return cl.GetEventProfilingInfo(launch.event, CL_PROFILING_COMMAND_END, sizeof end, &end,
                                    nullptr) == CL_SUCCESS;
  });
}

void awaitCallback(const Launched& launch) {
  static std::atomic<bool> called = false;
  const auto notice = [](cl_event, cl_int, void*) { called = true; };
  ok(cl.SetEventCallback(launch.event, CL_COMPLETE, notice, nullptr));
  poll(launch, [] { return called.load(); });
}

// Once these two are enqueued, nothing could keep them from the data.
void copy(const Launched& launch) {
  ok(cl.EnqueueCopyBuffer(launch.queue, launch.buffer, launch.client.track().buffer, 0, 0, kBytes,
                          0, nullptr, nullptr));
}

void consumeUnprotected(const Launched& launch) {
  cl_kernel kernel = launch.client.kernel("drawTickets");
  setArguments(kernel, launch.buffer, launch.client.track({0}).buffer);
  enqueue(launch.queue, kernel);
}

void readBehindUserEvent(Client& client, Tracked& data, cl_command_queue queue) {
  static Words words(kCount);
  cl_event gate = cl.CreateUserEvent(client.context, Checked());
  cl_event event = client.advance(data, queue, {gate});
  ok(cl.EnqueueReadBuffer(queue, data.buffer, CL_FALSE, 0, kBytes, words.data(), 0, nullptr,
                          nullptr));
  ok(cl.SetUserEventStatus(gate, CL_COMPLETE));
  const volatile cl_uint& last = words.back();
  poll({client, queue, data.buffer, event}, [&] { return last != 0; });
}

// Launches twice, and observes the second launch in the way that the first argument names.
void observe(Client& client) {
  const std::map<std::string, void (*)(const Launched&)> ways{
      {"BlockingRead", [](const Launched& launch) { read(launch, CL_TRUE); }},
      {"NonBlockingRead", [](const Launched& launch) { read(launch, CL_FALSE); }},
      {"Map", map},
      {"Finish", [](const Launched& launch) { ok(cl.Finish(launch.queue)); }},
      {"Wait", [](const Launched& launch) { ok(cl.WaitForEvents(1, &launch.event)); }},
      {"WaitOnAnotherQueue", waitOnAnotherQueue},
      {"StatusPoll", pollStatus},
      {"ProfilePoll", pollProfile},
      {"Callback", awaitCallback},
      {"Copy", copy},
      {"UnprotectedKernel", consumeUnprotected}};
  const std::string& way = client.arguments.at(0);
  cl_command_queue queue = client.createQueue(CL_QUEUE_PROFILING_ENABLE);
  Tracked data = client.track();
  client.advance(data, queue);
  say("started");
  if (way == "ReadBehindUserEvent") {
    readBehindUserEvent(client, data, queue);
  } else {
    ways.at(way)({client, queue, data.buffer, client.advance(data, queue)});
  }
  say("observed");
  ok(cl.Finish(queue));
}

}  // namespace

Scenarios observerScenarios() { return {{"Observe", observe}}; }

}  // namespace client
