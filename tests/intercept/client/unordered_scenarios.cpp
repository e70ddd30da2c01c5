// Programs that rely on what OpenCL leaves unordered, or reach one memory by two names.
#include <algorithm>

#include "intercept/client/client.h"

namespace client {
namespace {

/// A launch waits for a user event, which is set only after `await` has seen a later one end.
void overtake(Client& client, void (*await)(cl_command_queue, const Tracked&, cl_event)) {
  constexpr cl_command_queue_properties kOutOfOrder = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  const auto supported = query<cl_command_queue_properties>(cl.GetDeviceInfo, client.device,
                                                            CL_DEVICE_QUEUE_PROPERTIES);
  skipUnless((supported & kOutOfOrder) != 0, "out-of-order queues");
  cl_command_queue queue = client.createQueue(kOutOfOrder);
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

}  // namespace

Scenarios unorderedScenarios() {
  return {{"OvertakeHeldLaunch", overtakeHeldLaunch},
          {"ReadPastHeldLaunch", readPastHeldLaunch},
          {"BenignRace", benignRace},
          {"SvmUnderBuffer", svmUnderBuffer},
          {"SvmUnderBufferLinked", svmUnderBufferLinked}};
}

}  // namespace client
