// Programs for `twofold watch`.
#include <chrono>
#include <fstream>
#include <sstream>

#include <unistd.h>

#include "failing_calls/failure_window.h"
#include "intercept/client/client.h"

namespace client {
namespace {

cl_kernel kernelOf(const Client& client, const std::string& source, const char* name) {
  return cl.CreateKernel(client.build(source), name, Checked());
}

bool fileHolds(const std::string& path, const std::string& text) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str().find(text) != std::string::npos;
}

/// Launches until the log in the folder that the argument names tells of a mismatch, and says
/// whether its own results were right.
void untilMismatch(Client& client) {
  const auto enough = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  Tracked data = client.track();
  while (!fileHolds(client.arguments.at(0) + "/events.jsonl", "mismatch in kernel")) {
    require(std::chrono::steady_clock::now() < enough, "a mismatch");
    ok(cl.ReleaseEvent(client.advance(data)));
    ok(cl.Finish(client.queue));
  }
  say(client.read(data.buffer) == data.expected ? "right" : "wrong");
}

/// Launches a kernel whose body is the argument twice, and does not look at its results.
void anyKernel(Client& client) {
  cl_kernel kernel = kernelOf(
      client, "kernel void chosen(global uint* data) {" + client.arguments.at(0) + "}", "chosen");
  setArguments(kernel, client.track().buffer);
  for (int launch = 0; launch < 2; ++launch) {
    enqueue(client.queue, kernel);
    ok(cl.Finish(client.queue));
  }
}

/// Writes the far end of a buffer through another queue, after the launch has been enqueued and
/// while it may run.
void otherWriter(Client& client) {
  cl_command_queue other = client.createQueue();
  Tracked data = client.track(pattern(1, 2 * kCount));
  for (cl_uint round = 0; round < 200; ++round) {
    client.advance(data);
    ok(cl.EnqueueFillBuffer(other, data.buffer, &round, sizeof round, kBytes, kBytes, 0, nullptr,
                            nullptr));
    std::fill(data.expected.begin() + kCount, data.expected.end(), round);
    ok(cl.Finish(other));
    ok(cl.Finish(client.queue));
  }
  client.verify(data);
}

/// The kernel would wait for a flag, which another queue has set.
void pollsFlag(Client& client) {
  cl_kernel kernel = kernelOf(client, R"(
    kernel void awaitFlag(global uint* data, global const volatile uint* flag) {
      while (*flag == 0) {}
      data[get_global_id(0)] += 1;
    }
    kernel void glanceAtFlag(global uint* data, global const volatile uint* flag) {
      data[get_global_id(0)] += *flag;
    })",
                              client.arguments.at(0).c_str());
  Tracked data = client.track();
  cl_mem flag = client.track(Words{0}).buffer;
  const cl_uint set = 1;
  ok(cl.EnqueueWriteBuffer(client.createQueue(), flag, CL_TRUE, 0, sizeof set, &set, 0, nullptr,
                           nullptr));
  setArguments(kernel, data.buffer, flag);
  enqueue(client.queue, kernel);
  for (cl_uint& word : data.expected) ++word;
  client.verify(data);
}

/// Its second buffer takes three times as much as its first, of 1 MiB.
void growsAfterLaunch(Client& client) {
  constexpr size_t kWords = size_t{1} << 18;
  Tracked data = client.track(pattern(1, kWords));
  client.advance(data);
  client.track(pattern(2, 3 * kWords));
  client.verify(data);
}

/// No exit handler runs.
void releasesContextAndDies(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  ok(cl.Finish(client.queue));
  ok(cl.ReleaseContext(client.context));
  _exit(0);
}

/// The first argument is the layer that fails calls.
void failingSample(Client& client) {
  Tracked data = client.track();
  client.kernel("advance");
  {
    const failing_calls::FailureWindow window(client.arguments.at(0), client.arguments.at(1),
                                              "passing");
    client.advance(data);
    client.verify(data);
    client.verify(data);
  }
  client.advance(data);
  client.verify(data);
}

}  // namespace

Scenarios watchScenarios() {
  return {
      {"UntilMismatch", untilMismatch},       {"AnyKernel", anyKernel},
      {"OtherWriter", otherWriter},           {"PollsFlag", pollsFlag},
      {"GrowsAfterLaunch", growsAfterLaunch}, {"ReleasesContextAndDies", releasesContextAndDies},
      {"FailingSample", failingSample}};
}

}  // namespace client
