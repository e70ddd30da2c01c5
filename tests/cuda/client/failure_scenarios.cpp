// Programs under which the driver or a kernel fails.
#include "cuda/client/client.h"
#include "failing_calls/failure_window.h"

namespace client {
namespace {

void add(CUfunction kernel, const Tracked& left, const Tracked& right, Tracked& sum) {
  launch(kernel, {}, left.address, right.address, sum.address);
  for (size_t item = 0; item < kCount; ++item)
    sum.expected[item] = left.expected[item] + right.expected[item];
}

/// A fault is planted in the second launch of either kernel. Each later launch needs its result.
void failingDriver(Client& client) {
  CUfunction kernel = client.kernel("add");
  const Tracked step = track();
  Tracked sums[] = {track(pattern(2)), track(pattern(3)), track(pattern(4))};
  add(kernel, step, step, sums[0]);
  client.advance(sums[0]);
  verify(sums[0]);

  const failing_calls::FailureWindow window("libcuda.so.1", client.arguments.at(0),
                                            client.arguments.at(1));
  add(kernel, sums[0], step, sums[1]);
  add(kernel, sums[1], step, sums[2]);
  client.advance(sums[2]);
  add(kernel, sums[2], step, sums[0]);
  for (const Tracked& sum : sums) verify(sum);
}

/// The launch with the given number traps, and one more follows it.
void trap(Client& client) {
  CUfunction kernel = client.kernel("trapIf");
  CUdeviceptr word = allocate(kWord);
  const uint64_t trapping = std::stoull(client.arguments.at(0));
  for (uint64_t number = 1; number <= trapping + 1; ++number) {
    uint32_t traps = number == trapping ? 1 : 0;
    void* arguments[] = {&word, &traps};
    const CUresult status =
        cu.LaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
    require(status == CUDA_SUCCESS || (number >= trapping && status == CUDA_ERROR_LAUNCH_FAILED),
            "no error before the trap, and no other after it, not " + std::to_string(status));
  }
  require(cu.CtxSynchronize() == CUDA_ERROR_LAUNCH_FAILED, "the trap's error from a wait");
  uint32_t value = 0;
  require(cu.MemcpyDtoH(&value, word, kWord) == CUDA_ERROR_LAUNCH_FAILED, "the same from a copy");
  require(cu.MemFree(word) == CUDA_ERROR_LAUNCH_FAILED, "the same from a free");
  say("the driver reported the trap");
}

}  // namespace

Scenarios failureScenarios() { return {{"FailingDriver", failingDriver}, {"Trap", trap}}; }

}  // namespace client
