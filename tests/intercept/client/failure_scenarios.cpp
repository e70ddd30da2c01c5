// Programs in which a recovery meets an obstacle.
#include <atomic>
#include <thread>

#include "failing_calls/failure_window.h"
#include "intercept/client/client.h"

namespace client {
namespace {

void add(Client& client, cl_kernel kernel, const Tracked& left, const Tracked& right,
         Tracked& sum) {
  setArguments(kernel, sum.buffer, left.buffer, right.buffer);
  enqueue(client.queue, kernel);
  for (size_t item = 0; item < kCount; ++item)
    sum.expected[item] = left.expected[item] + right.expected[item];
}

/// A fault is planted in the second launch of either kernel. Each later launch needs its result.
/// The first argument is the layer that fails calls.
void failingDriver(Client& client) {
  cl_kernel kernel = client.kernel("add");
  const Tracked step = client.track();
  Tracked sums[] = {client.track(pattern(2)), client.track(pattern(3)), client.track(pattern(4))};
  add(client, kernel, step, step, sums[0]);
  client.advance(sums[0]);
  client.verify(sums[0]);

  const failing_calls::FailureWindow window(client.arguments.at(0), client.arguments.at(1),
                                            client.arguments.at(2));
  add(client, kernel, sums[0], step, sums[1]);
  add(client, kernel, sums[1], step, sums[2]);
  client.advance(sums[2]);
  add(client, kernel, sums[2], step, sums[0]);
  for (const Tracked& sum : sums) client.verify(sum);
}

/// Every buffer that the kernels see has the restriction that the argument names.
void hiddenBuffers(Client& client) {
  const std::map<std::string, cl_mem_flags> restrictions{{"NoAccess", CL_MEM_HOST_NO_ACCESS},
                                                         {"WriteOnly", CL_MEM_HOST_WRITE_ONLY},
                                                         {"ReadOnly", CL_MEM_HOST_READ_ONLY}};
  const auto hide = [&](Words words) {
    cl_mem buffer = cl.CreateBuffer(client.context,
                                    restrictions.at(client.arguments.at(0)) | CL_MEM_COPY_HOST_PTR,
                                    kBytes, words.data(), Checked());
    return Tracked{buffer, std::move(words)};
  };
  const Tracked input = hide(pattern(1));
  Tracked sum = hide(pattern(2));
  add(client, client.kernel("add"), input, input, sum);
  client.advance(sum);
  Tracked visible = client.track(pattern(3));
  ok(cl.EnqueueCopyBuffer(client.queue, sum.buffer, visible.buffer, 0, 0, kBytes, 0, nullptr,
                          nullptr));
  visible.expected = sum.expected;
  client.verify(visible);
}

/// A second thread plays the fault: it flips a bit of the input as soon as a first output shows
/// that the launch has begun. The program says whether the outputs come from the intact input.
void inputFlipsDuringLaunch(Client& client) {
  constexpr cl_uint kRounds = 100'000;
  constexpr cl_uint kSeed = 5;
  cl_kernel kernel = cl.CreateKernel(client.build(R"(
    kernel void churn(global uint* out, global const uint* seed, uint rounds) {
      uint value = *seed;
      for (uint round = 0; round < rounds; ++round) value = (value ^ value >> 7) * 3 + round;
      out[get_global_id(0)] = value | 1;
    })"),
                                     "churn", Checked());
  alignas(4096) static cl_uint seed[kCount] = {kSeed};
  alignas(4096) static cl_uint out[kCount];
  const auto shared = [&](cl_uint* words) {
    return cl.CreateBuffer(client.context, CL_MEM_USE_HOST_PTR, kBytes, words, Checked());
  };
  cl_mem outputs = shared(out);
  setArguments(kernel, outputs, shared(seed), kRounds);
  const std::jthread fault([](const std::stop_token& stop) {
    while (std::atomic_ref(out[0]) == 0 && !stop.stop_requested()) std::this_thread::yield();
    std::atomic_ref(seed[0]) ^= 4;
  });
  enqueue(client.queue, kernel);

  cl_uint value = kSeed;
  for (cl_uint round = 0; round < kRounds; ++round) value = (value ^ value >> 7) * 3 + round;
  say(client.read(outputs) == Words(kCount, value | 1) ? "right" : "wrong");
}

}  // namespace

Scenarios failureScenarios() {
  return {{"FailingDriver", failingDriver},
          {"HiddenBuffers", hiddenBuffers},
          {"InputFlipsDuringLaunch", inputFlipsDuringLaunch}};
}

}  // namespace client
