// Ways to launch, and what kernels do.
#include <algorithm>
#include <bit>
#include <numeric>

#include "cuda/client/client.h"
#include "cuda/client/kernel_types.h"

namespace client {
namespace {

void inPlace(Client& client) {
  Tracked data = track();
  for (int round = 0; round < 3; ++round) client.advance(data);
  verify(data);
}

void locateRepeatedly(Client& client, uint32_t rounds, uint32_t blocks) {
  Tracked data = track(Words(size_t{blocks} * kBlock));
  CUfunction locate = client.kernel("locate");
  for (uint32_t round = 0; round < rounds; ++round)
    launch(locate, {.blocks = blocks}, data.address);
  for (uint32_t index = 0; index < blocks * kBlock; ++index)
    data.expected[index] = rounds * (index + 1);
  verify(data);
}

void manyLaunches(Client& client) { locateRepeatedly(client, 300, 2); }

// On a real GPU, small launches keep to a few SMs.
void launchesOnEverySm(Client& client) {
  locateRepeatedly(client, 20, 16 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
}

void dimensions(Client& client) {
  Tracked data = track(Words(size_t{3} * 5 * 2 * 7 * 3 * 2));
  void* arguments[] = {&data.address};
  ok(cu.LaunchKernel(client.kernel("locate"), 3, 5, 2, 7, 3, 2, 0, nullptr, arguments, nullptr));
  std::iota(data.expected.begin(), data.expected.end(), 2);
  verify(data);
}

void oneBlock(Client& client) {
  Tracked data = track(Words(kBlock));
  launch(client.kernel("locate"), {.blocks = 1}, data.address);
  std::iota(data.expected.begin(), data.expected.end(), 1);
  verify(data);
}

void packedArguments(Client& client) {
  Tracked data = track();
  size_t bytes = sizeof data.address;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): cuda.h's keys
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &data.address, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &bytes, CU_LAUNCH_PARAM_END};
  ok(cu.LaunchKernel(client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, nullptr, nullptr,
                     extra));
  advanceOnHost(data.expected);
  verify(data);
}

/// One launch with the attribute between two plain ones, all on the same data.
void launchWith(Client& client, CUlaunchAttribute attribute) {
  Tracked data = track();
  client.advance(data);
  const CUlaunchConfig config{kBlocks, 1, 1, kBlock, 1, 1, 0, nullptr, &attribute, 1};
  void* arguments[] = {&data.address};
  ok(cu.LaunchKernelEx(&config, client.advanceKernel, arguments, nullptr));
  advanceOnHost(data.expected);
  client.advance(data);
  verify(data);
}

void launchEx(Client& client) { launchWith(client, {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY}); }

void cluster(Client& client) {
  skipUnless(client.attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0, "clusters");
  launchWith(client,
             {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {2, 1, 1}}});
}

void cooperativeAttribute(Client& client) {
  launchWith(client, {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}});
}

void cooperative(Client& client) {
  Tracked data = track();
  client.advance(data);
  void* arguments[] = {&data.address};
  ok(cu.LaunchCooperativeKernel(client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, nullptr,
                                arguments));
  advanceOnHost(data.expected);
  client.advance(data);
  verify(data);
}

void arithmetic(Client& client) {
  const Tracked a = track(pattern(1));
  Tracked b = track(pattern(2));
  launch(client.kernel("mixAll"), {}, a.address, b.address);
  std::ranges::transform(a.expected, b.expected, b.expected.begin(), mix);
  verify(b);
}

void vectorsAndBytes(Client& client) {
  Tracked data = track();
  launch(client.kernel("rotateVectors"), {.blocks = kBlocks / 4}, data.address);
  for (auto word = data.expected.begin(); word != data.expected.end(); word += 4) {
    std::rotate(word, word + 1, word + 4);
  }
  constexpr uint32_t kOddCount = kBytes - 6;
  launch(client.kernel("incrementBytes"), {}, data.address + 1, kOddCount);
  auto* bytes = reinterpret_cast<uint8_t*>(data.expected.data());
  for (uint32_t index = 1; index <= kOddCount; ++index) ++bytes[index];
  verify(data);
}

void genericPointers(Client& client) {
  Tracked data = track();
  launch(client.kernel("passThroughSpaces"), {}, data.address, 2U);
  for (uint32_t& word : data.expected) word = 2 * word + 13;
  verify(data);
}

void reverseFronts(Words& words, uint32_t count) {
  for (auto block = words.begin(); block != words.end(); block += kBlock) {
    std::reverse(block, block + count);
  }
}

void dynamicSharedMemory(Client& client) {
  Tracked data = track();
  CUfunction reverse = client.kernel("reverseBlocks");
  // A kernel gets 48 KiB without asking.
  for (const uint32_t bytes : {256, 48 << 10, 64 << 10}) {
    if (bytes > 48 << 10) {
      ok(cu.FuncSetAttribute(reverse, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 << 10));
    }
    launch(reverse, {.sharedBytes = bytes}, data.address, bytes / 4 - kBlock);
    reverseFronts(data.expected, kBlock);
  }
  verify(data);
}

void earlyReturn(Client& client) {
  // More blocks than can be resident.
  const uint32_t blocks = 40 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  Tracked data = track(pattern(1, size_t{blocks} * kBlock));
  for (const uint32_t count : {20, 45}) {
    launch(client.kernel("reverseFronts"), {.blocks = blocks}, data.address, count);
    reverseFronts(data.expected, count);
  }
  verify(data);
}

void warpOperations(Client& client) {
  Tracked data = track();
  launch(client.kernel("summariseWarps"), {}, data.address);
  const Words input = data.expected;
  for (uint32_t index = 0; index < kCount; ++index) {
    const uint32_t* warp = &input[index - index % 32];
    const uint32_t* block = &input[index - index % kBlock];
    uint32_t ballot = 0;
    for (uint32_t lane = 0; lane < 32; ++lane) ballot |= (warp[lane] >> 4 & 1) << lane;
    data.expected[index] =
        std::accumulate(warp, warp + 32, ballot) + *std::max_element(warp, warp + 32) +
        std::count_if(block, block + kBlock, [](uint32_t word) { return (word & 16) != 0; });
  }
  verify(data);
}

void printfAndAssert(Client& client) {
  Tracked data = track(Words(kCount, 41));
  advanceWith(client.kernel("greet"), data);
  ok(cu.CtxSynchronize());
  verify(data);
}

void unusedAtomicResult(Client& client) {
  const Tracked data = track();
  Tracked bins = track(Words(16));
  for (int round = 0; round < 2; ++round) {
    launch(client.kernel("histogram"), {}, data.address, bins.address);
    for (const uint32_t word : data.expected) ++bins.expected[word % 16];
  }
  verify(bins);
}

/// The sums depend on the order of the additions, and then a kernel works on their bits.
void sumAndAdvance(Client& client, Tracked sums) {
  launch(client.kernel("sumReciprocals"), {}, sums.address);
  sums.expected = read(sums.address);
  float total = 0;
  for (int index = 0; index < 4; ++index) total += std::bit_cast<float>(sums.expected[index]);
  require(std::fabs(total - 7.509176F) < 1e-3F, "the 1024th harmonic number");
  client.advance(sums);
  verify(sums);
}

void floatAtomics(Client& client) { sumAndAdvance(client, track(Words(kCount))); }

void floatAtomicsInPool(Client& client) {
  constexpr size_t kPoolBytes = size_t{16} << 20;
  const CUdeviceptr pool = allocate(kPoolBytes);
  Tracked first = trackAt(pool);
  client.advance(first);
  // The sums straddle two pages.
  sumAndAdvance(client, trackAt(pool + kPoolBytes / 2 - 2 * kWord, Words(kCount)));
  verify(first);
}

void usedAtomicResult(Client& client) {
  Tracked data = track();
  client.advance(data);
  launch(client.kernel("drawTickets"), {}, track({0}).address, data.address);
  for (uint32_t& word : data.expected) ++word;
  client.advance(data);
  verify(data);
}

/// Prints the driver's answers.
void invalidCalls(Client& client) {
  Tracked data = track();
  client.advance(data);
  void* arguments[] = {&data.address};
  const auto tryLaunch = [&](unsigned blocks, unsigned threads, unsigned sharedBytes) {
    return cu.LaunchKernel(client.advanceKernel, blocks, 1, 1, threads, 1, 1, sharedBytes, nullptr,
                           arguments, nullptr);
  };
  CUfunction function = nullptr;
  CUdeviceptr address = 0;
  for (const CUresult result :
       {tryLaunch(0, kBlock, 0), tryLaunch(1, 2048, 0), tryLaunch(1, kBlock, 1 << 20),
        cu.ModuleGetFunction(&function, client.module(), "absent"), cu.MemAlloc(&address, 0),
        cu.MemAlloc(&address, size_t{1} << 50), cu.MemFree(data.address + 256),
        cu.MemsetD32(data.address + 1, 0, 1)}) {
    require(result != CUDA_SUCCESS, "an error");
    say(std::to_string(result));
  }
  client.advance(data);
  verify(data);
}

void benignRace(Client& client) {
  constexpr uint32_t kCells = 5 * kBlock;
  Tracked marks = track(Words(kCells, 0));
  for (uint32_t mark = 1; mark <= 3; ++mark) {
    launch(client.kernel("markReached"), {.blocks = 4 * kBlocks}, marks.address, kCells, mark);
    marks.expected.assign(kCells, mark);
  }
  verify(marks);
}

}  // namespace

Scenarios launchScenarios() {
  return {{"BenignRace", benignRace},
          {"InPlace", inPlace},
          {"ManyLaunches", manyLaunches},
          {"LaunchesOnEverySm", launchesOnEverySm},
          {"Dimensions", dimensions},
          {"OneBlock", oneBlock},
          {"PackedArguments", packedArguments},
          {"LaunchEx", launchEx},
          {"Cluster", cluster},
          {"Cooperative", cooperative},
          {"CooperativeAttribute", cooperativeAttribute},
          {"Arithmetic", arithmetic},
          {"VectorsAndBytes", vectorsAndBytes},
          {"GenericPointers", genericPointers},
          {"DynamicSharedMemory", dynamicSharedMemory},
          {"EarlyReturn", earlyReturn},
          {"WarpOperations", warpOperations},
          {"PrintfAndAssert", printfAndAssert},
          {"UnusedAtomicResult", unusedAtomicResult},
          {"FloatAtomics", floatAtomics},
          {"FloatAtomicsInPool", floatAtomicsInPool},
          {"UsedAtomicResult", usedAtomicResult},
          {"InvalidCalls", invalidCalls}};
}

}  // namespace client
