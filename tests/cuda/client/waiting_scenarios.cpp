// Launches whose blocks depend on each other, or on the clock.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "cuda/client/client.h"

namespace client {
namespace {

CUfunction loadKernel(const char* name) {
  return functionIn(loadModule(contentsOf(builtPath("waiting.ptx")).c_str()), name);
}

void lastBlock(Client& client) {
  CUfunction kernel = loadKernel("sumInLastBlock");
  Tracked data = track();
  const CUdeviceptr sums = allocate(kBytes);
  for (int round = 0; round < 2; ++round) {
    client.advance(data);
    launch(kernel, {}, data.address, sums);
    require(read(sums, 1).front() == std::reduce(data.expected.begin(), data.expected.end()),
            "the sum");
  }
}

/// The first grid is too large to be resident at once, and the second fits the whole GPU alone.
void lookBack(Client& client) {
  CUfunction kernel = loadKernel("lookBack");
  const auto resident =
      static_cast<uint32_t>(32 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  for (const uint32_t blocks : {resident + 1, resident}) {
    Tracked counts = track(Words(blocks));
    launch(kernel, {.blocks = blocks}, counts.address);
    std::iota(counts.expected.begin(), counts.expected.end(), 1);
    verify(counts);
  }
}

void gridBarrier(Client& client) {
  constexpr uint32_t kFewBlocks = 3;
  Tracked data = track();
  client.advance(data);
  launch(loadKernel("reverseGrid"), {.blocks = kFewBlocks}, data.address, track({0}).address);
  std::ranges::reverse(data.expected.begin(), data.expected.begin() + size_t{kFewBlocks} * kBlock);
  client.advance(data);
  verify(data);
}

void clock(Client& client) {
  Tracked data = track();
  launch(loadKernel("timeItself"), {}, data.address, allocate(2 * kBytes));
  advanceOnHost(data.expected);
  client.advance(data);
  verify(data);
}

/// The argument names the kernel that waits.
void releasedByAnotherStream(Client& client) {
  CUfunction waiter = loadKernel(client.arguments.at(0).c_str());
  CUfunction setter = loadKernel("setFlag");
  const CUdeviceptr flag = track({0}).address;
  const CUdeviceptr done = track({0}).address;
  CUstream first = createStream();
  CUstream second = createStream();
  launch(waiter, {first, 1}, flag, done);
  launch(setter, {second, 1}, flag);
  ok(cu.CtxSynchronize());
  require(read(done, 1).front() == 1, "the waiting kernel to see the flag");
}

/// Twofold has loaded no code of its own yet when a kernel begins to wait for the host.
void firstLaunchBesideASpin(Client& client) {
  CUfunction waiter = loadKernel("spinUntilSetInBlock");
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kWord, CU_MEMHOSTALLOC_DEVICEMAP));
  const std::atomic_ref flag(*static_cast<uint32_t*>(pinned));
  flag.store(0);
  const CUdeviceptr done = track({0}).address;
  Tracked data = track();
  CUstream other = createStream();
  launch(waiter, {createStream(), 1}, pinned, done);
  client.advance(data, other);
  flag.store(1);
  ok(cu.CtxSynchronize());
  client.advance(data, other);
  ok(cu.CtxSynchronize());
  require(read(done, 1).front() == 1, "the waiting kernel to see the flag");
  verify(data);
}

/// Each launch spreads the labels by at least one block, so the end is the same in any order.
void racingNeighbours(Client& client) {
  Tracked labels = track();
  CUfunction kernel = loadKernel("spreadLabels");
  for (uint32_t round = 1; round < kBlocks; ++round) launch(kernel, {}, labels.address);
  for (size_t index = kBlock; index < kCount; ++index)
    labels.expected[index] = std::max(labels.expected[index], labels.expected[index - kBlock]);
  client.advance(labels);
  verify(labels);
}

}  // namespace

Scenarios waitingScenarios() {
  return {{"LastBlock", lastBlock},
          {"LookBack", lookBack},
          {"GridBarrier", gridBarrier},
          {"Clock", clock},
          {"FirstLaunchBesideASpin", firstLaunchBesideASpin},
          {"ReleasedByAnotherStream", releasedByAnotherStream},
          {"RacingNeighbours", racingNeighbours}};
}

}  // namespace client
