// Programs that rely on what OpenCL leaves unordered, or reach one memory by two names.
#include <algorithm>
#include <array>
#include <semaphore>
#include <thread>

#include "intercept/client/client.h"

namespace client {
namespace {

cl_command_queue outOfOrderQueue(const Client& client) {
  constexpr cl_command_queue_properties kOutOfOrder = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  const auto supported = query<cl_command_queue_properties>(cl.GetDeviceInfo, client.device,
                                                            CL_DEVICE_QUEUE_PROPERTIES);
  skipUnless((supported & kOutOfOrder) != 0, "out-of-order queues");
  return client.createQueue(kOutOfOrder);
}

/// A launch waits for a user event, which is set only after `await` has seen a later one end.
void overtake(Client& client, void (*await)(cl_command_queue, const Tracked&, cl_event)) {
  cl_command_queue queue = outOfOrderQueue(client);
  Tracked held = client.track();
  Tracked free = client.track(pattern(2));
  cl_event gate = cl.CreateUserEvent(client.context, Checked());
  client.advance(held, queue, {gate});
  await(queue, free, client.advance(free, queue));
  ok(cl.SetUserEventStatus(gate, CL_COMPLETE));
  ok(cl.Finish(queue));
  client.verify(held);
  client.verify(free);
}

void overtakeHeldLaunch(Client& client) {
  overtake(client,
           [](cl_command_queue, const Tracked&, cl_event done) { ok(cl.WaitForEvents(1, &done)); });
}

void readPastHeldLaunch(Client& client) {
  overtake(client, [](cl_command_queue queue, const Tracked& data, cl_event done) {
    Words words(kCount);
    // Some drivers finish the whole queue for a blocking read.
    cl_event read = nullptr;
    ok(cl.EnqueueReadBuffer(queue, data.buffer, CL_FALSE, 0, kBytes, words.data(), 1, &done,
                            &read));
    ok(cl.WaitForEvents(1, &read));
    require(words == data.expected, "the free launch's results");
  });
}

/// Which of the work-items that reach a cell marks it is a race, but all would write one value.
void benignRace(Client& client) {
  constexpr cl_uint kCells = 97;
  cl_kernel kernel = cl.CreateKernel(client.build(R"(
    kernel void markReached(global uint* marks, uint cells, uint mark) {
      global uint* cell = &marks[get_global_id(0) * 7 % cells];
      if (*cell != mark) *cell = mark;
    })"),
                                     "markReached", Checked());
  Tracked marks = client.track(Words(kCells, 0));
  for (cl_uint mark = 1; mark <= 20; ++mark) {
    setArguments(kernel, marks.buffer, kCells, mark);
    enqueue(client.queue, kernel);
    marks.expected.assign(kCells, mark);
  }
  client.verify(marks);
}

/// Advances shared virtual memory by turns through a buffer over it and through its address.
void advanceSvmUnderBuffer(Client& client, cl_program byAddress) {
  cl_device_svm_capabilities capabilities = 0;
  cl.GetDeviceInfo(client.device, CL_DEVICE_SVM_CAPABILITIES, sizeof capabilities, &capabilities,
                   nullptr);
  skipUnless((capabilities & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0, "fine-grained SVM");
  auto* words = static_cast<cl_uint*>(
      cl.SVMAlloc(client.context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, kBytes, 0));
  require(words != nullptr, "shared virtual memory");
  Tracked data{nullptr, pattern(1)};
  std::ranges::copy(data.expected, words);
  data.buffer = cl.CreateBuffer(client.context, CL_MEM_USE_HOST_PTR, kBytes, words, Checked());
  cl_kernel kernel = cl.CreateKernel(byAddress, "advance", Checked());
  ok(cl.SetKernelArgSVMPointer(kernel, 0, words));
  client.advance(data);
  enqueue(client.queue, kernel);
  advanceOnHost(data.expected);
  client.advance(data);
  ok(cl.Finish(client.queue));
  require(std::equal(words, words + kCount, data.expected.begin()), "the host's results");
}

void svmUnderBuffer(Client& client) { advanceSvmUnderBuffer(client, client.build(kAdvanceSource)); }

void svmUnderBufferLinked(Client& client) {
  cl_program part = client.createProgram(kAdvanceSource);
  ok(cl.CompileProgram(part, 1, &client.device, "", 0, nullptr, nullptr, nullptr, nullptr));
  advanceSvmUnderBuffer(client, cl.LinkProgram(client.context, 1, &client.device, "", 1, &part,
                                               nullptr, nullptr, Checked()));
}

/// Host code in the queue waits for the program, which first enqueues a launch and a read behind
/// it.
void launchBehindNativeKernel(Client& client, cl_command_queue queue) {
  const auto capabilities = query<cl_device_exec_capabilities>(cl.GetDeviceInfo, client.device,
                                                               CL_DEVICE_EXECUTION_CAPABILITIES);
  skipUnless((capabilities & CL_EXEC_NATIVE_KERNEL) != 0, "native kernels");
  static std::binary_semaphore released(0);
  Tracked data = client.track();
  cl_event held = nullptr;
  ok(cl.EnqueueNativeKernel(
      queue, [](void*) { released.acquire(); }, nullptr, 0, 0, nullptr, nullptr, 0, nullptr,
      &held));
  // Whatever does not wait for the host code has time to end.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  cl_event advanced = client.advance(data, queue, {held});
  Words words(kCount);
  ok(cl.EnqueueReadBuffer(queue, data.buffer, CL_FALSE, 0, kBytes, words.data(), 1, &advanced,
                          nullptr));
  released.release();
  ok(cl.Finish(queue));
  require(words == data.expected, "the launch's results");
}

void behindNativeKernel(Client& client) { launchBehindNativeKernel(client, client.queue); }

void behindNativeKernelOutOfOrder(Client& client) {
  launchBehindNativeKernel(client, outOfOrderQueue(client));
}

/// The program learns of a launch's end only from the destruction of its buffer.
void awaitDestructor(Client& client) {
  static std::binary_semaphore destroyed(0);
  Tracked data = client.track();
  ok(cl.SetMemObjectDestructorCallback(
      data.buffer, [](cl_mem, void*) { destroyed.release(); }, nullptr));
  ok(cl.ReleaseEvent(client.advance(data)));
  ok(cl.ReleaseMemObject(data.buffer));
  ok(cl.Flush(client.queue));
  destroyed.acquire();
}

/// A launch's callback waits for that of a user event.
void callbackAwaitsAnother(Client& client) {
  static std::binary_semaphore entered(0);
  static std::binary_semaphore second(0);
  Tracked data = client.track();
  const auto first = [](cl_event, cl_int, void*) {
    entered.release();
    second.acquire();
    entered.release();
  };
  // Held back, so that the callback cannot run on this thread.
  cl_event start = cl.CreateUserEvent(client.context, Checked());
  cl_event user = cl.CreateUserEvent(client.context, Checked());
  ok(cl.SetEventCallback(client.advance(data, nullptr, {start}), CL_COMPLETE, first, nullptr));
  ok(cl.SetEventCallback(
      user, CL_COMPLETE, [](cl_event, cl_int, void*) { second.release(); }, nullptr));
  ok(cl.SetUserEventStatus(start, CL_COMPLETE));
  ok(cl.Flush(client.queue));
  entered.acquire();
  ok(cl.SetUserEventStatus(user, CL_COMPLETE));
  entered.acquire();
  client.verify(data);
}

/// Prints for each kind of wait whether a slow callback had ended when it returned.
void showSlowCallbacks(Client& client) {
  using namespace std::chrono_literals;
  static std::array<std::atomic<bool>, 3> ended;
  Tracked data = client.track();
  for (size_t kind = 0; kind < ended.size(); ++kind) {
    // Held back until the wait has begun.
    cl_event start = cl.CreateUserEvent(client.context, Checked());
    cl_event launch = client.advance(data, nullptr, {start});
    const auto slow = [](cl_event, cl_int, void* flag) {
      std::this_thread::sleep_for(600ms);
      *static_cast<std::atomic<bool>*>(flag) = true;
    };
    ok(cl.SetEventCallback(launch, CL_COMPLETE, slow, &ended.at(kind)));
    const std::jthread starter([start] {
      std::this_thread::sleep_for(100ms);
      ok(cl.SetUserEventStatus(start, CL_COMPLETE));
    });
    if (kind == 0) ok(cl.Finish(client.queue));
    if (kind == 1) ok(cl.WaitForEvents(1, &launch));
    if (kind == 2) client.verify(data);
    say(ended.at(kind) ? "ended" : "running");
  }
}

/// The callback of another queue waits for the program, which meanwhile waits for its own queue.
void finishBesideBlockedCallback(Client& client) {
  static std::binary_semaphore entered(0);
  static std::binary_semaphore finished(0);
  Tracked other = client.track();
  Tracked own = client.track(pattern(2));
  cl_command_queue queue = client.createQueue();
  cl_event start = cl.CreateUserEvent(client.context, Checked());
  const auto block = [](cl_event, cl_int, void*) {
    entered.release();
    finished.acquire();
  };
  ok(cl.SetEventCallback(client.advance(other, queue, {start}), CL_COMPLETE, block, nullptr));
  ok(cl.SetUserEventStatus(start, CL_COMPLETE));
  ok(cl.Flush(queue));
  entered.acquire();
  ok(cl.SetEventCallback(
      client.advance(own), CL_COMPLETE, [](cl_event, cl_int, void*) {}, nullptr));
  ok(cl.Finish(client.queue));
  finished.release();
  client.verify(own);
}

/// Prints what a macro and a constant come to, which the driver's environment can change.
void showBuildFlags(Client& client) {
  cl_kernel kernel = cl.CreateKernel(client.build(R"(
    #ifndef TILE
    #define TILE 4
    #endif
    kernel void show(global uint* out) { out[get_global_id(0)] = 100 * TILE + sizeof(0.1); })"),
                                     "show", Checked());
  const Tracked data = client.track();
  setArguments(kernel, data.buffer);
  enqueue(client.queue, kernel);
  say(std::to_string(client.read(data.buffer).front()));
}

}  // namespace

Scenarios unorderedScenarios() {
  return {{"OvertakeHeldLaunch", overtakeHeldLaunch},
          {"ReadPastHeldLaunch", readPastHeldLaunch},
          {"BehindNativeKernel", behindNativeKernel},
          {"BehindNativeKernelOutOfOrder", behindNativeKernelOutOfOrder},
          {"AwaitDestructor", awaitDestructor},
          {"CallbackAwaitsAnother", callbackAwaitsAnother},
          {"ShowSlowCallbacks", showSlowCallbacks},
          {"FinishBesideBlockedCallback", finishBesideBlockedCallback},
          {"ShowBuildFlags", showBuildFlags},
          {"BenignRace", benignRace},
          {"SvmUnderBuffer", svmUnderBuffer},
          {"SvmUnderBufferLinked", svmUnderBufferLinked}};
}

}  // namespace client
