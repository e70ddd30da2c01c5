// Programs for `twofold watch`.
#include <chrono>
#include <fstream>
#include <sstream>

#include <sys/resource.h>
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

/// A kernel passes on words of local memory that it has not written. They stay the same for many
/// launches, until another kernel changes them.
void leftovers(Client& client) {
  cl_program program = client.build(R"(
    kernel void passOn(global uint* data, local uint* words) {
      if (get_local_id(0) < 54) words[get_local_id(0)] = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      data[get_global_id(0)] = words[get_local_id(0)];
    }
    kernel void change(global uint* data, local uint* words) {
      words[get_local_id(0)] = data[get_local_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      data[64 + get_global_id(0) % 64] = words[0];
    })");
  const auto prepare = [&](const char* name) {
    cl_kernel kernel = cl.CreateKernel(program, name, Checked());
    setArguments(kernel, client.track().buffer);
    ok(cl.SetKernelArg(kernel, 1, kGroup * sizeof(cl_uint), nullptr));
    return kernel;
  };
  cl_kernel passOn = prepare("passOn");
  cl_kernel change = prepare("change");
  const auto enough = std::chrono::steady_clock::now() + std::chrono::seconds(4);
  for (int round = 1; std::chrono::steady_clock::now() < enough; ++round) {
    enqueue(client.queue, round % 500 == 0 ? change : passOn);
    ok(cl.Finish(client.queue));
  }
}

/// Leaves room for its buffers of 64 MiB, and for as much again.
void underAddressLimit(Client& client) {
  constexpr size_t kWords = size_t{1} << 24;
  skipUnless(
      query<cl_device_type>(cl.GetDeviceInfo, client.device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU,
      "the process's memory");
  Tracked warm = client.track();
  client.advance(warm);
  client.verify(warm);
  Tracked data = client.track(pattern(1, kWords));
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + 2 * kWords * sizeof(cl_uint) + (32 << 20);
  const rlimit limit{bytes, bytes};
  require(setrlimit(RLIMIT_AS, &limit) == 0, "a limit");
  for (int launch = 0; launch < 200; ++launch) {
    client.advance(data);
    ok(cl.Finish(client.queue));
  }
  client.verify(data);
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
  return {{"UntilMismatch", untilMismatch},
          {"AnyKernel", anyKernel},
          {"OtherWriter", otherWriter},
          {"PollsFlag", pollsFlag},
          {"GrowsAfterLaunch", growsAfterLaunch},
          {"ReleasesContextAndDies", releasesContextAndDies},
          {"FailingSample", failingSample},
          {"Leftovers", leftovers},
          {"UnderAddressLimit", underAddressLimit}};
}

}  // namespace client
