// The lives of objects and of the process.
#include <atomic>
#include <csignal>
#include <thread>

#include <sys/resource.h>
#include <unistd.h>

#include "intercept/client/client.h"

namespace client {
namespace {

// Drivers drop their own references on their own threads. The limit only turns a hang into a
// message.
bool eventually(auto condition) {
  for (int attempt = 0; attempt < 30000 && !condition(); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

void destructorCallback(Client& client) {
  static std::atomic<int> destroyed = 0;
  Tracked data = client.track();
  const auto count = [](cl_mem, void*) { ++destroyed; };
  ok(cl.SetMemObjectDestructorCallback(data.buffer, count, nullptr));
  ok(cl.RetainMemObject(data.buffer));
  ok(cl.ReleaseEvent(client.advance(data)));
  ok(cl.ReleaseMemObject(data.buffer));
  client.verify(data);
  require(eventually([&] {
            return query<cl_uint>(cl.GetMemObjectInfo, data.buffer, CL_MEM_REFERENCE_COUNT) == 1;
          }),
          "only the program's reference");
  require(destroyed == 0, "the buffer to live");
  ok(cl.ReleaseEvent(client.advance(data)));
  ok(cl.ReleaseMemObject(data.buffer));
  ok(cl.Finish(client.queue));
  require(eventually([] { return destroyed == 1; }), "the buffer to be destroyed");
}

// Each object is let go of as early as OpenCL allows.
void earlyRelease(Client& client) {
  Tracked data = client.track();
  cl_command_queue queue = client.createQueue();
  cl_program program = client.build(kAdvanceSource);
  cl_kernel kernel = cl.CreateKernel(program, "advance", Checked());
  ok(cl.ReleaseProgram(program));
  ok(cl.ReleaseContext(client.context));
  ok(cl.RetainKernel(kernel));
  ok(cl.ReleaseKernel(kernel));
  ok(cl.RetainCommandQueue(queue));
  ok(cl.ReleaseCommandQueue(queue));
  setArguments(kernel, data.buffer);
  cl_event done = enqueue(queue, kernel);
  advanceOnHost(data.expected);
  ok(cl.ReleaseKernel(kernel));
  ok(cl.ReleaseCommandQueue(queue));
  ok(cl.WaitForEvents(1, &done));
  client.verify(data);
}

// The C++ bindings do this for kernel.getInfo<CL_KERNEL_PROGRAM>().
void programRegainedFromKernel(Client& client) {
  cl_program built = client.build(kAdvanceSource);
  cl_kernel first = cl.CreateKernel(built, "advance", Checked());
  ok(cl.ReleaseProgram(built));
  auto* program = query<cl_program>(cl.GetKernelInfo, first, CL_KERNEL_PROGRAM);
  ok(cl.RetainProgram(program));
  ok(cl.ReleaseKernel(first));
  cl_kernel second = cl.CreateKernel(program, "advance", Checked());
  Tracked data = client.track();
  setArguments(second, data.buffer);
  enqueue(client.queue, second);
  advanceOnHost(data.expected);
  client.verify(data);
}

void launchAndCheck(Client& client) {
  Tracked data = client.track();
  client.advance(data);
  client.verify(data);
}

// The first argument is the number of a signal.
void dieOfSignal(Client& client) {
  launchAndCheck(client);
  const rlimit noCore{};
  setrlimit(RLIMIT_CORE, &noCore);
  const int signal = std::stoi(client.arguments.at(0));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void exitWithoutWaiting(Client& client) {
  launchAndCheck(client);
  Tracked data = client.track();
  client.advance(data);
  _exit(0);
}

}  // namespace

Scenarios lifetimeScenarios() {
  return {{"DestructorCallback", destructorCallback},
          {"EarlyRelease", earlyRelease},
          {"ProgramRegainedFromKernel", programRegainedFromKernel},
          {"DieOfSignal", dieOfSignal},
          {"ExitWithoutWaiting", exitWithoutWaiting}};
}

}  // namespace client
