// Jobs for `twofold watch`. Those with a fault check nothing, since they get its wrong results.
#include <algorithm>
#include <chrono>
#include <thread>

#include <dlfcn.h>

#include "cuda/client/client.h"
#include "failing_calls/failure_window.h"

namespace client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

CUfunction kernelNamed(const char* name) {
  static CUmodule module = loadModule(contentsOf(builtPath("watched.ptx")).c_str());
  return functionIn(module, name);
}

// Its arguments are the unit, in one of how many results that errs, and for how many seconds it
// goes on. With a fourth it runs as a graph.
void erringUnit(Client& client) {
  CUfunction kernel = kernelNamed("errRarely");
  const uint32_t blocks = 16 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const Tracked in = track(pattern(1, size_t{blocks} * kBlock));
  const Tracked out = track(in.expected);
  const auto unit = static_cast<uint32_t>(std::stoul(client.arguments.at(0)));
  const auto results = static_cast<uint32_t>(std::stoul(client.arguments.at(1)));
  CUstream stream = createStream();
  const auto step = [&](uint32_t number) {
    launch(kernel, {stream, blocks}, out.address, in.address, number, unit, results);
  };
  // On a busy machine the first launch can take all of the time.
  step(0);
  ok(cu.StreamSynchronize(stream));
  const Clock::time_point end =
      Clock::now() + std::chrono::seconds(std::stoul(client.arguments.at(2)));
  CUgraphExec executable = nullptr;
  if (client.arguments.size() > 3) {
    CUgraph graph = nullptr;
    ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (uint32_t number = 0; number < 3; ++number) step(number);
    ok(cu.StreamEndCapture(stream, &graph));
    ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  }
  for (uint32_t number = 0; Clock::now() < end; ++number) {
    executable ? ok(cu.GraphLaunch(executable, stream)) : step(number);
    if (number % 64 == 0) ok(cu.StreamSynchronize(stream));
  }
  ok(cu.StreamSynchronize(stream));
  say("ended");
}

// Its arguments are the unit that errs, and the array in which it does, by the order of addresses.
void manyArrays(Client& client) {
  const uint32_t blocks = 2 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const Words contents = pattern(1, size_t{blocks} * kBlock);
  std::array<CUdeviceptr, 19> arrays{};
  for (CUdeviceptr& array : arrays) {
    array = track(contents).address;
    // Neighbours would be copied as one.
    track(contents);
  }
  std::ranges::sort(arrays);
  const auto unit = static_cast<uint32_t>(std::stoul(client.arguments.at(0)));
  const auto array = static_cast<uint32_t>(std::stoul(client.arguments.at(1)));
  for (int round = 0; round < 12; ++round) {
    launch(kernelNamed("errInOneOfMany"), {nullptr, blocks}, arrays, unit, array);
    ok(cu.CtxSynchronize());
  }
}

// A kernel passes on shared memory that it has not written. Now and then one block changes that.
void leftovers(Client& client) {
  const uint32_t blocks = 2 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const Tracked out = track(pattern(1, size_t{blocks} * kBlock));
  for (uint32_t round = 1; round <= 400; ++round) {
    if (round % 100 == 0) launch(kernelNamed("fillShared"), {nullptr, 1}, out.address, round);
    launch(kernelNamed("passOnLeftovers"), {nullptr, blocks}, out.address);
    ok(cu.CtxSynchronize());
  }
}

// One launch errs, and no replay of it does. With an argument it has shared memory.
void transient(Client& client) {
  constexpr uint64_t kNanoseconds = 300'000'000;
  CUfunction kernel = kernelNamed("errBefore");
  const Tracked in = track();
  const Tracked out = track(pattern(2));
  const auto step = [&](uint64_t deadline) {
    launch(kernel, {.sharedBytes = client.arguments.empty() ? 0U : 64U}, out.address, in.address,
           deadline);
    ok(cu.CtxSynchronize());
  };
  for (int round = 0; round < 40; ++round) step(0);
  const CUdeviceptr clock = allocate(sizeof(uint64_t));
  uint64_t now = 0;
  launch(kernelNamed("tellTime"), {}, clock);
  // Its sample is looked into here, before the time counts.
  for (int round = 0; round < 8; ++round) step(0);
  launch(kernelNamed("tellTime"), {}, clock);
  ok(cu.MemcpyDtoH(&now, clock, sizeof now));
  step(now + kNanoseconds);
  std::this_thread::sleep_for(std::chrono::nanoseconds(kNanoseconds) + 50ms);
  say("ended");
}

// While a kernel runs, another stream fills the other half of its allocation.
void otherWriter(Client& /*client*/) {
  CUfunction kernel = kernelNamed("triton_slow");
  Tracked data = track(Words(size_t{2} * kCount));
  CUstream stream = createStream();
  CUstream other = createStream();
  for (uint32_t round = 1; round <= 6; ++round) {
    launch(kernel, {stream, 1}, data.address, round);
    std::this_thread::sleep_for(5ms);
    ok(cu.MemsetD16Async(data.address + kBytes, round, kBytes / 2, other));
    ok(cu.CtxSynchronize());
    std::fill_n(data.expected.begin(), kBlock, round);
    std::fill_n(data.expected.begin() + kCount, kCount, round << 16 | round);
  }
  verify(data);
}

void needsAllMemory(Client& client) {
  Tracked data = track();
  const size_t before = freeBytes();
  for (int round = 0; round < 4; ++round) client.advance(data);
  require(freeBytes() + (size_t{4} << 20) > before, "that as much seems free as before");
  allocate(before - (size_t{4} << 20));
  for (int round = 0; round < 4; ++round) client.advance(data);
  verify(data);
}

// It leaves less memory than the driver may need, by an allocation that is never mapped.
void leavesLittleMemory(Client& client) {
  Tracked data = track();
  for (int round = 0; round < 4; ++round) client.advance(data);
  const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  constexpr size_t kMebibyte = size_t{1} << 20;
  CUmemGenericAllocationHandle handle = 0;
  ok(cu.MemCreate(&handle, (freeBytes() / (2 * kMebibyte) * 2 - 300) * kMebibyte, &where, 0));
  for (int round = 0; round < 4; ++round) client.advance(data);
  verify(data);
}

void failingSample(Client& client) {
  Tracked data = track();
  client.advance(data);
  {
    const failing_calls::FailureWindow window("libcuda.so.1", client.arguments.at(0),
                                              client.arguments.at(1));
    for (int round = 0; round < 2; ++round) client.advance(data);
  }
  client.advance(data);
  verify(data);
}

// As PyTorch's allocator does, it cuts tensors from a segment that is larger than scratch.
void tensorsInSegment(Client& client) {
  struct Device {
    int8_t type;
    int8_t index;
  };
  const auto report = reinterpret_cast<void (*)(CUdeviceptr, int64_t, size_t, size_t, Device)>(
      dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"));
  constexpr size_t kSegment = size_t{64} << 20;
  const CUdeviceptr segment = allocate(kSegment);
  Tracked whole = trackAt(segment + kSegment / 2);
  Tracked view = trackAt(segment + kBytes + 512);
  if (client.arguments.at(0) == "reported") {
    require(report != nullptr, "twofold watch");
    report(whole.address, kBytes, 0, 0, {1, 0});
    report(segment + kBytes, 2 * kBytes, 0, 0, {1, 0});
  }
  for (int round = 0; round < 20; ++round) {
    client.advance(whole);
    client.advance(view);
    ok(cu.CtxSynchronize());
  }
  verify(whole);
  verify(view);
}

void addInFusion(Tracked& data, const Tracked& one, CUdeviceptr other) {
  for (int round = 0; round < 4; ++round) {
    launch(kernelNamed("loop_add_fusion"), {}, data.address, one.address, other);
    ok(cu.CtxSynchronize());
    for (size_t index = 0; index < kCount; ++index)
      data.expected[index] += one.expected[index] + index % 4 + 1;
  }
  verify(data);
}

// As XLA does, it cuts arrays from one allocation, and keeps constants in a module of their own.
void arraysInOneAllocation(Client& /*client*/) {
  constexpr size_t kSize = size_t{128} << 20;
  const CUdeviceptr all = allocate(kSize);
  Tracked data = trackAt(all + kSize - kBytes);
  const Tracked one = trackAt(all + kSize - 3 * kBytes, pattern(2));
  CUdeviceptr terms = 0;
  ok(cu.ModuleGetGlobal(&terms, nullptr, loadModule(contentsOf(builtPath("watched.ptx")).c_str()),
                        "terms"));
  addInFusion(data, one, terms);
}

// Together they take 54 of the 56 MiB that a launch may have.
void arraysThatFillScratch(Client& client) {
  constexpr size_t kSize = size_t{18} << 20;
  client.skipUnlessOnGpu();
  for (int round = 0; round < 8; ++round) {
    Tracked data = trackAt(allocate(kSize));
    allocate((round + 1) * kSize / 9);
    const Tracked one = trackAt(allocate(kSize), pattern(2));
    addInFusion(data, one, trackAt(allocate(kSize), {1, 2, 3, 4}).address);
  }
}

// Were the replay to read the later value, it would differ from its launch.
void changingConstant(Client& /*client*/) {
  CUmodule module = loadModule(contentsOf(builtPath("watched.ptx")).c_str());
  CUdeviceptr factor = 0;
  ok(cu.ModuleGetGlobal(&factor, nullptr, module, "factor"));
  Tracked data = track();
  for (uint32_t round = 0; round < 60; ++round) {
    if (round % 10 == 0) ok(cu.MemcpyHtoD(factor, &round, sizeof round));
    launch(functionIn(module, "addFactor"), {}, data.address);
    ok(cu.CtxSynchronize());
    for (uint32_t& word : data.expected) word += round / 10 * 10;
  }
  verify(data);
}

// It is the only memory of gigabytes, and the driver gives out addresses downwards.
CUdeviceptr findScratchBelow(CUdeviceptr address) {
  constexpr size_t kStep = size_t{8} << 30;
  unsigned type = 0;
  for (size_t steps = 1; steps < 64; ++steps) {
    const CUdeviceptr place = address - steps * kStep;
    if (cu.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, place) == CUDA_SUCCESS)
      return place;
  }
  require(false, "scratch");
  return 0;
}

// A small number lies beside the upper half of an address, as stale padding leaves it.
void numberBesidePadding(Client& client) {
  CUfunction kernel = kernelNamed("addLowerHalf");
  Tracked data = track();
  CUdeviceptr stale = allocate(kBytes) + 48;
  launch(kernel, {}, data.address, uint64_t{0});
  if (client.arguments.at(0) == "scratch") stale = findScratchBelow(data.address);
  for (int round = 0; round < 20; ++round) {
    launch(kernel, {}, data.address, stale);
    ok(cu.CtxSynchronize());
    for (uint32_t& word : data.expected) word += static_cast<uint32_t>(stale);
  }
  verify(data);
}

// The argument names the kernel.
void withPtx(Client& client) {
  constexpr uint32_t kRounds = 200;
  const std::string& name = client.arguments.at(0);
  CUfunction kernel =
      functionIn(loadModule(contentsOf(builtPath("with_ptx.ptx")).c_str()), name.c_str());
  const CUdeviceptr counter = track({0}).address;
  uint64_t biased = name == "followsBiased" ? counter - (kWord << 34) : 0;
  if (name == "followsShifted") biased = counter >> 8;
  const CUdeviceptr places = track({uint32_t(biased), uint32_t(biased >> 32), 0, 0}).address;
  const CUdeviceptr out = track().address;
  for (uint32_t round = 0; round < kRounds; ++round) {
    name == "stepsBack" ? launch(kernel, {}, out, places, int64_t{-8})
                        : launch(kernel, {}, out, places);
    ok(cu.CtxSynchronize());
  }
  require(read(counter, 1).front() == (biased != 0 ? kRounds : 0), "one count for each launch");
}

}  // namespace

Scenarios watchScenarios() {
  return {{"ErringUnit", erringUnit},
          {"ManyArrays", manyArrays},
          {"WithPtx", withPtx},
          {"Transient", transient},
          {"Leftovers", leftovers},
          {"OtherWriter", otherWriter},
          {"FailingSample", failingSample},
          {"NeedsAllMemory", needsAllMemory},
          {"LeavesLittleMemory", leavesLittleMemory},
          {"TensorsInSegment", tensorsInSegment},
          {"ArraysInOneAllocation", arraysInOneAllocation},
          {"ArraysThatFillScratch", arraysThatFillScratch},
          {"ChangingConstant", changingConstant},
          {"NumberBesidePadding", numberBesidePadding}};
}

}  // namespace client
