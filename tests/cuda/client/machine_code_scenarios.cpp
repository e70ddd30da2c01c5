// What only kernels without PTX meet. CLIENT_CUBINS must name the folder of their cubins.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <span>
#include <thread>
#include <utility>

#include <dlfcn.h>
#include <unistd.h>

#include "cuda/client/client.h"

namespace client {
namespace {

CUmodule machineCode() { return loadModule(contentsOf(builtPath("machine_code.ptx")).c_str()); }

uint32_t numberAt(const Client& client, size_t index) {
  return static_cast<uint32_t>(std::stoul(client.arguments.at(index)));
}

void combineOnHost(Tracked& out, const Tracked& one, const Tracked& other) {
  for (size_t index = 0; index < kCount; ++index)
    out.expected[index] = one.expected[index] * 5 + other.expected[index];
}

void combine(CUfunction kernel, Tracked& out, const Tracked& one, const Tracked& other,
             CUstream stream = nullptr) {
  launch(kernel, {stream}, out.address, one.address, other.address);
  combineOnHost(out, one, other);
}

// Every word that a launch writes reaches the result. It checks nothing itself, so that a wrong
// result that gets through shows in its output.
void chain(Client& client) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  const Tracked step = track(pattern(2));
  for (uint32_t round = 0; round < numberAt(client, 0); ++round) combine(kernel, data, data, step);
  say(read(data.address) == data.expected ? "right" : "wrong");
}

void mixedRoutes(Client& client) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  CUfunction rewritten = loadAdvance("advance.plain.fatbin");
  Tracked data = track();
  const Tracked step = track(pattern(2));
  for (uint32_t round = 0; round < numberAt(client, 0); ++round) {
    advanceWith(rewritten, data);
    combine(kernel, data, data, step);
  }
  advanceWith(rewritten, data);
  say(read(data.address) == data.expected ? "right" : "wrong");
}

// The operand comes up only from some step on, and then in every block or in one.
void rareOperand(Client& client) {
  constexpr uint32_t kOperand = 0xfffffff1;
  CUfunction kernel = functionIn(machineCode(), "errOnUnit");
  const uint32_t blocks = 4 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const size_t count = size_t{blocks} * kBlock;
  const CUdeviceptr out = allocate(count * kWord);
  const CUdeviceptr in = allocate(count * kWord);
  const uint32_t firstStep = numberAt(client, 1);
  for (uint32_t step = 0; step < firstStep + 20 * blocks; ++step) {
    Words values(count, step);
    if (step >= firstStep) values[size_t{step} * 7 % blocks * kBlock] = kOperand;
    ok(cu.MemcpyHtoD(in, values.data(), count * kWord));
    launch(kernel, {.blocks = blocks}, out, in, kOperand, numberAt(client, 0));
    for (uint32_t& value : values) value *= 7;
    require(read(out, count) == values, "the right results");
    if (step > firstStep + 2 * blocks && client.arguments.size() > 2) break;
  }
  say("right");
}

// An SM holds just one block. The first grid fits on half of them, and the others need them all.
void blocksThatMeet(Client& client) {
  CUfunction kernel = functionIn(machineCode(), "meet");
  const int shared = client.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 2;
  ok(cu.FuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
  const uint32_t units = client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  for (const auto& [blocks, isInGraph] :
       {std::pair(2U, false), {2, false}, {units, false}, {units, true}}) {
    const CUdeviceptr met = allocate(blocks * kWord);
    const CUdeviceptr arrived = track({0}).address;
    const auto meet = [&](CUstream stream) {
      launch(kernel, {stream, blocks, static_cast<uint32_t>(shared)}, met, arrived);
    };
    isInGraph ? asGraph(meet)() : meet(nullptr);
    require(read(met, blocks) == Words(blocks, blocks), "all blocks to meet");
  }
}

// The kernel ends only when a later command on another stream has run.
void waitsForLaterCommand(Client& /*client*/) {
  const Tracked flag = track(Words(1));
  Tracked out = track(Words(kBlock));
  CUstream waiting = createStream();
  launch(functionIn(machineCode(), "awaitFlag"), {waiting, 1}, out.address, flag.address);
  ok(cu.MemsetD16Async(flag.address, 9, 1, createStream()));
  ok(cu.StreamSynchronize(waiting));
  out.expected.assign(kBlock, 9);
  verify(out);
}

// The program does not wait for it, so nothing is compared behind it.
void letWaiterEndUnseen(CUmodule module) {
  const Tracked flag = track(Words(1));
  CUstream waiting = createStream();
  launch(functionIn(module, "awaitFlag"), {waiting, 1}, track(Words(kBlock)).address, flag.address);
  ok(cu.MemsetD16Async(flag.address, 9, 1, createStream()));
  std::this_thread::sleep_for(std::chrono::seconds(2));
}

// Reads the words in a stream that waits for the host until the launch and the copy are enqueued.
Words readBehindHold(CUdeviceptr address, size_t count,
                     const std::function<void(CUstream)>& enqueue) {
  ok(cu.CtxSynchronize());
  CUstream stream = createStream();
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, (count + 1) * kWord, CU_MEMHOSTALLOC_DEVICEMAP));
  auto* words = static_cast<uint32_t*>(pinned);
  std::atomic_ref(words[count]).store(0);
  ok(cu.StreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(words + count), 1, 0));
  enqueue(stream);
  ok(cu.MemcpyDtoHAsync(pinned, address, count * kWord, stream));
  std::atomic_ref(words[count]).store(1);
  ok(cu.StreamSynchronize(stream));
  return {words, words + count};
}

// After so many rounds the places repeat, and the order of the blocks shows in the results.
// Further arguments are "large" for a program too large for a cheap checkpoint, and "race" for a
// kernel without atomics. When the kernel turns, it is "held" in a stream that waits for the host,
// comes "beforeHold" or "beforeMapping", or follows a "waiter" or an "endedWaiter" for a later
// command.
void turnsNondeterministic(Client& client) {
  const auto is = [&](const char* way) { return std::ranges::count(client.arguments, way) != 0; };
  CUmodule module = machineCode();
  CUfunction scatter = functionIn(module, is("race") ? "scatter" : "scatterAdd");
  CUfunction kernel = functionIn(module, "combine");
  if (is("large")) {
    client.skipUnlessOnGpu();
    allocate(size_t{3} << 30);
  }
  const uint32_t blocks = 2 * client.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  const size_t count = size_t{blocks} * kBlock;
  Words terms(count);
  Words places(count);
  double total = 0;
  for (size_t index = 0; index < count; ++index) {
    const float term = 1.0F / static_cast<float>(index % 977 + 3);
    terms[index] = std::bit_cast<uint32_t>(term);
    total += term;
  }
  std::iota(places.begin(), places.end(), 0);
  const Tracked values = track(terms);
  const Tracked where = track(places);
  const CUdeviceptr sums = allocate(count * kWord);
  Tracked data = track();
  const Tracked step = track(pattern(2));
  // No kernel gets this table, so it explains no difference.
  const std::array<CUdeviceptr, 3> table{sums, values.address, where.address};
  if (is("race")) ok(cu.MemcpyHtoD(allocate(sizeof table), table.data(), sizeof table));
  const auto scatterIn = [&](CUstream stream) {
    launch(scatter, {stream, blocks}, sums, values.address, where.address);
  };
  for (uint32_t round = 0; round < numberAt(client, 0) + 10; ++round) {
    const bool turns = round == numberAt(client, 0);
    if (turns) {
      for (uint32_t& place : places) place %= 61;
      ok(cu.MemcpyHtoD(where.address, places.data(), count * kWord));
    }
    if (turns && is("waiter")) waitsForLaterCommand(client);
    combine(kernel, data, data, step);
    ok(cu.MemsetD32(sums, 0, count));
    // The first pause lets any trial that was put off take place before the kernel turns.
    if ((turns || round == numberAt(client, 0) / 2) && is("endedWaiter"))
      letWaiterEndUnseen(module);
    const bool isHeld = turns && is("held");
    if (!isHeld) scatterIn(nullptr);
    if (turns && is("beforeMapping")) mapAt(client, reserveGranules(1));
    const auto behindHold = [&](CUstream stream) {
      if (isHeld) scatterIn(stream);
    };
    double found = 0;
    for (const uint32_t sum : isHeld || (turns && is("beforeHold"))
                                  ? readBehindHold(sums, count, behindHold)
                                  : read(sums, count))
      found += std::bit_cast<float>(sum);
    require(is("race") || std::abs(found - total) < 1e-3 * total,
            "sums that are right but for rounding");
  }
  say(read(data.address) == data.expected ? "right" : "wrong");
}

// One kernel computes the places that the next one writes to.
void computedPlaces(Client& /*client*/) {
  CUmodule module = machineCode();
  Words ascending(kCount);
  std::iota(ascending.begin(), ascending.end(), 0);
  const Tracked given = track(ascending);
  const Tracked ones = track(Words(kCount, 1));
  const Tracked out = track(Words(size_t{3} * kCount));
  CUfunction scatter = functionIn(module, "scatter");
  // Only a kernel's first launches are waited for, so an error in the third shows at the copy.
  for (size_t round = 1; round <= 2; ++round)
    launch(scatter, {}, out.address + round * kBytes, ones.address, given.address);
  Tracked places = track();
  combine(functionIn(module, "combine"), places, track(Words(kCount)), given);
  launch(scatter, {}, out.address, ones.address, places.address);
  say(read(out.address, size_t{3} * kCount) == Words(size_t{3} * kCount, 1) ? "right" : "wrong");
}

// Two ranks in one process swap their data through the host's memory.
void collective(Client& client) {
  int devices = 0;
  ok(cu.DeviceGetCount(&devices));
  void* wire = nullptr;
  ok(cu.MemHostAlloc(&wire, kBytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  const std::span onWire(static_cast<uint32_t*>(wire), kCount);
  std::ranges::fill(onWire, 0);
  Words lastSent(kCount);
  for (int rank = 0; rank < 2; ++rank) {
    CUcontext context = client.context;
    ok(cu.DevicePrimaryCtxRetain(&context, rank % devices));
    ok(cu.CtxSetCurrent(context));
    CUmodule module = machineCode();
    Tracked sent = track(pattern(rank + 1));
    Tracked received = track();
    CUstream stream = createStream();
    combine(functionIn(module, "combine"), sent, sent, received);
    ok(cu.StreamWaitEvent(stream, record(nullptr), 0));
    launch(functionIn(module, "ncclDevKernel_Exchange"), {stream}, received.address, sent.address,
           wire);
    received.expected = std::exchange(lastSent, sent.expected);
    ok(cu.StreamWaitEvent(nullptr, record(stream), 0));
    ok(cu.StreamSynchronize(stream));
    say(std::ranges::equal(onWire, sent.expected) ? "sent" : "sent wrong data");
    combine(functionIn(module, "combine"), sent, received, received);
    verify(sent);
  }
}

void tuning(Client& /*client*/) {
  CUmodule module = machineCode();
  Tracked in = track(pattern(1));
  Tracked out = track();
  launch(functionIn(module, "_ZN15stream_executor3gpu11DelayKernelEv"), {});
  combine(functionIn(module, "combine"), out, in, in);
  verify(out);
}

// A kernel that is past its trials waits for a later kernel with PTX, on another stream.
void waitsForRewritable(Client& /*client*/) {
  CUfunction waiter = functionIn(machineCode(), "awaitFlag");
  CUfunction setter = loadAdvance("advance.plain.fatbin");
  Tracked flags = track(Words(kCount, 1));
  Tracked out = track(Words(kBlock));
  CUstream waiting = createStream();
  advanceWith(setter, flags, waiting);
  for (int round = 0; round < 2; ++round)
    launch(waiter, {waiting, 1}, out.address, flags.address + kWord);
  ok(cu.StreamSynchronize(waiting));
  ok(cu.MemsetD32(flags.address, 0, kCount));
  ok(cu.CtxSynchronize());
  launch(waiter, {waiting, 1}, out.address, flags.address + kWord);
  advanceWith(setter, flags, createStream());
  ok(cu.CtxSynchronize());
  out.expected.assign(kBlock, 1);
  verify(out);
}

// The copy is behind a wait that only the program's next step ends.
void copyBehindHold(Client& /*client*/) {
  Tracked data = track();
  CUstream stream = createStream();
  combine(functionIn(machineCode(), "combine"), data, data, data, stream);
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kBytes + kWord, CU_MEMHOSTALLOC_DEVICEMAP));
  const std::span result(static_cast<uint32_t*>(pinned), kCount);
  uint32_t* flag = result.data() + kCount;
  std::atomic_ref(*flag).store(0);
  ok(cu.StreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(flag), 1, 0));
  ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, stream));
  std::atomic_ref(*flag).store(1);
  ok(cu.StreamSynchronize(stream));
  say(std::ranges::equal(result, data.expected) ? "right" : "wrong");
}

// Only other data has left the device when a command must run once, while a stream is held.
void resultsBehindHold(Client& /*client*/) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  Tracked other = track();
  const Tracked zero = track(Words(1));
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, 2 * kWord, CU_MEMHOSTALLOC_DEVICEMAP));
  auto* flag = static_cast<uint32_t*>(pinned);
  std::atomic_ref(*flag).store(0);
  CUstream held = createStream();
  CUstream stream = createStream();
  for (int round = 0; round < 3; ++round) combine(kernel, other, other, other, held);
  ok(cu.StreamWaitValue32(held, reinterpret_cast<CUdeviceptr>(flag), 1, 0));
  combine(kernel, data, data, data, stream);
  combine(kernel, other, other, other, held);
  ok(cu.MemcpyDtoHAsync(flag + 1, zero.address, kWord, stream));
  ok(cu.StreamWaitValue32(stream, zero.address, 0, 0));
  std::atomic_ref(*flag).store(1);
  ok(cu.CtxSynchronize());
  verify(data);
}

// Two branches that join, around a copy and a fill, launched often enough to become graphs again.
void branchingGraph(Client& /*client*/) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  Tracked left = track();
  Tracked right = track();
  Tracked sevens = track(Words(kCount, 7));
  CUstream stream = createStream();
  CUstream branch = createStream();
  const auto run = [&](bool isOnDevice, CUfunction function) {
    const auto step = [&](Tracked& out, const Tracked& one, const Tracked& other, CUstream on) {
      if (isOnDevice) launch(function, {on}, out.address, one.address, other.address);
      if (!isOnDevice) combineOnHost(out, one, other);
    };
    if (isOnDevice) {
      ok(cu.StreamWaitEvent(branch, record(stream), 0));
      ok(cu.MemcpyDtoDAsync(right.address, data.address, kBytes, branch));
    } else {
      right.expected = data.expected;
    }
    step(left, data, sevens, stream);
    step(right, right, right, branch);
    if (isOnDevice) ok(cu.StreamWaitEvent(stream, record(branch), 0));
    step(data, left, right, stream);
  };
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  run(true, kernel);
  ok(cu.StreamEndCapture(stream, &graph));
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  for (int round = 0; round < 10; ++round) {
    ok(cu.GraphLaunch(executable, round % 3 == 0 ? branch : stream));
    run(false, nullptr);
  }
  ok(cu.CtxSynchronize());
  say(read(data.address) == data.expected ? "right" : "wrong");
}

// As cuBLAS does in a capture, it takes a workspace and gives it back. The result outlives the
// graph.
void allocatingGraph(Client& /*client*/) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  Tracked workspace{.expected = Words(kCount)};
  Tracked result = workspace;
  CUstream stream = createStream();
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int part = 0; part < 2; ++part) {
    ok(cu.MemAllocAsync(&workspace.address, kBytes, stream));
    launch(kernel, {stream}, workspace.address, data.address, data.address);
    launch(kernel, {stream}, data.address, workspace.address, data.address);
    ok(cu.MemFreeAsync(workspace.address, stream));
  }
  ok(cu.MemAllocAsync(&result.address, kBytes, stream));
  launch(kernel, {stream}, result.address, data.address, data.address);
  ok(cu.StreamEndCapture(stream, &graph));
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  for (int round = 0; round < 5; ++round) {
    if (round != 0) ok(cu.MemFreeAsync(result.address, stream));
    ok(cu.GraphLaunch(executable, stream));
    for (int part = 0; part < 2; ++part) {
      combineOnHost(workspace, data, data);
      combineOnHost(data, workspace, data);
    }
  }
  combineOnHost(result, data, data);
  ok(cu.GraphExecDestroy(executable));
  ok(cu.GraphDestroy(graph));
  ok(cu.StreamSynchronize(stream));
  verify(result);
  ok(cu.MemFree(result.address));
}

void addressAsData(Client& /*client*/) {
  CUfunction kernel = functionIn(machineCode(), "tellAddress");
  Tracked data = track();
  for (int round = 0; round < 3; ++round) {
    launch(kernel, {}, data.address);
    for (uint32_t& word : data.expected) word += static_cast<uint32_t>(data.address >> 24);
  }
  verify(data);
}

// As PyTorch's expandable segments do: an array lies across two mappings, and one is taken back.
void growingMapping(Client& client) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, client.device}};
  const CUmemAccessDesc access{where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr base = 0;
  ok(cu.MemAddressReserve(&base, 64 * kGranule, 0, 0, 0));
  const auto grow = [&](size_t index) {
    CUmemGenericAllocationHandle memory = 0;
    ok(cu.MemCreate(&memory, kGranule, &where, 0));
    ok(cu.MemMap(base + index * kGranule, kGranule, 0, memory, 0));
    ok(cu.MemSetAccess(base + index * kGranule, kGranule, &access, 1));
  };
  grow(0);
  Tracked first = trackAt(base);
  combine(kernel, first, first, first);
  grow(1);
  Tracked across = trackAt(base + kGranule - kBytes / 2);
  combine(kernel, across, first, across);
  advanceWith(loadAdvance("advance.plain.fatbin"), across);
  combine(kernel, first, first, across);
  ok(cu.CtxSynchronize());
  ok(exported<decltype(&cuMemUnmap)>("cuMemUnmap")(base + kGranule, kGranule));
  combine(kernel, first, first, first);
  verify(first);
}

// The other process finds what this one has computed, and this one what the other has.
void sharedWithProcess(Client& client) {
  const auto open = exported<decltype(&cuIpcOpenMemHandle)>("cuIpcOpenMemHandle_v2");
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked own = track(pattern(3));
  Tracked data{.expected = pattern(1)};
  CUipcMemHandle handle{};
  if (!client.arguments.empty()) {
    require(::read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle, "a handle");
    ok(open(&data.address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    combineOnHost(data, data, own);
    verify(data);
    combine(kernel, data, data, own);
    ok(cu.CtxSynchronize());
    ok(exported<decltype(&cuIpcCloseMemHandle)>("cuIpcCloseMemHandle")(data.address));
    return;
  }
  data = track();
  combine(kernel, data, data, own);
  ok(cu.CtxSynchronize());
  ok(exported<decltype(&cuIpcGetMemHandle)>("cuIpcGetMemHandle")(&handle, data.address));
  const std::string command =
      "exec /proc/" + std::to_string(getpid()) + "/exe SharedWithProcess child";
  FILE* child = popen(command.c_str(), "w");  // NOLINT(bugprone-command-processor): itself
  require(child != nullptr && std::fwrite(&handle, sizeof handle, 1, child) == 1, "a child");
  require(pclose(child) == 0, "a child that finds its results");
  combineOnHost(data, data, own);
  combine(kernel, own, data, own);
  combine(kernel, own, own, own);
  verify(own);
}

// The table gets the host's address by a copy on the device, or by an upload in rows.
void hostAddressInTable(Client& client, bool isCopied) {
  void* host = nullptr;
  ok(cu.MemHostAlloc(&host, kBytes, CU_MEMHOSTALLOC_DEVICEMAP));
  Tracked row{reinterpret_cast<CUdeviceptr>(host), pattern(1)};
  std::ranges::copy(row.expected, static_cast<uint32_t*>(host));
  const std::array<CUdeviceptr, 4> rows{row.address, 0, 0, 0};
  const CUdeviceptr first = allocate(sizeof rows);
  const CUdeviceptr table = allocate(sizeof rows);
  const CUDA_MEMCPY2D upload{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = rows.data(),
                             .srcPitch = 16,
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = isCopied ? first : table,
                             .dstPitch = 16,
                             .WidthInBytes = isCopied ? 16U : 8U,
                             .Height = 2};
  ok(exported<decltype(&cuMemcpy2DUnaligned)>("cuMemcpy2DUnaligned_v2")(&upload));
  if (isCopied) ok(cu.MemcpyDtoD(table, first, sizeof rows));
  launch(client.kernel("advanceRows"), {}, table, 1U);
  advanceOnHost(row.expected);
  ok(cu.CtxSynchronize());
  require(std::equal(row.expected.begin(), row.expected.end(), static_cast<uint32_t*>(host)),
          "the right results");
}

void sharedWeights(Client& client) {
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  Tracked weights = trackAt(allocate(kGranule), pattern(2));
  combine(kernel, data, data, weights);
  const auto share =
      reinterpret_cast<size_t (*)(CUdeviceptr, size_t)>(dlsym(RTLD_DEFAULT, "twofold_share"));
  require(share != nullptr, "twofold run");
  require(share(weights.address, kGranule / 2) == 0, "that half an allocation is not shared");
  require(share(weights.address + kGranule / 2, kGranule / 2) == kGranule, "that all of it is");
  combine(kernel, data, data, weights);
  advanceWith(loadAdvance("advance.plain.fatbin"), data);
  combine(kernel, data, weights, data);
  verify(data);
  verify(weights);
  say("right");
  if (client.arguments.at(0) == "copy") ok(cu.MemcpyDtoD(weights.address, data.address, kBytes));
  if (client.arguments.at(0) == "kernel") combine(kernel, weights, data, data);
  verify(weights);
  ok(cu.MemFree(weights.address));
}

// The weights are so large that the replicas wait for each other.
void sharedWeightsInGraph(Client& /*client*/) {
  constexpr size_t kSize = 16 * kGranule;
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked data = track();
  const Tracked weights = trackAt(allocate(kSize), pattern(2));
  const auto share =
      reinterpret_cast<size_t (*)(CUdeviceptr, size_t)>(dlsym(RTLD_DEFAULT, "twofold_share"));
  require(share != nullptr && share(weights.address, kSize) == kSize, "shared weights");
  constexpr int kLayers = 3;
  CUstream stream = createStream();
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int layer = 0; layer < kLayers; ++layer)
    launch(kernel, {stream}, data.address, data.address, weights.address);
  ok(cu.StreamEndCapture(stream, &graph));
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  Tracked eager = track();
  for (int round = 0; round < 5; ++round) {
    ok(cu.GraphLaunch(executable, stream));
    for (int layer = 0; layer < kLayers; ++layer) combine(kernel, eager, eager, weights);
  }
  ok(cu.CtxSynchronize());
  require(read(data.address) == eager.expected, "the right results");
}

// It takes all memory that was free before its first launch, but for a little.
void fillsDevice(Client& /*client*/) {
  constexpr size_t kPiece = 2 * kGranule;
  CUfunction kernel = functionIn(machineCode(), "combine");
  Tracked small = track();
  std::vector<Tracked> pieces((freeBytes() - 3 * kGranule) / kPiece);
  for (Tracked& piece : pieces) {
    piece = trackAt(allocate(kPiece));
    combine(kernel, piece, piece, small);
    combine(kernel, small, small, small);
  }
  for (const Tracked& piece : pieces) verify(piece);
  verify(small);
}

}  // namespace

Scenarios machineCodeScenarios() {
  return {{"Chain", chain},
          {"MixedRoutes", mixedRoutes},
          {"RareOperand", rareOperand},
          {"TurnsNondeterministic", turnsNondeterministic},
          {"BlocksThatMeet", blocksThatMeet},
          {"ComputedPlaces", computedPlaces},
          {"Collective", collective},
          {"Tuning", tuning},
          {"WaitsForLaterCommand", waitsForLaterCommand},
          {"WaitsForRewritable", waitsForRewritable},
          {"CopyBehindHold", copyBehindHold},
          {"BranchingGraph", branchingGraph},
          {"AllocatingGraph", allocatingGraph},
          {"AddressAsData", addressAsData},
          {"GrowingMapping", growingMapping},
          {"SharedWithProcess", sharedWithProcess},
          {"HostAddressCopied", [](Client& client) { hostAddressInTable(client, true); }},
          {"HostAddressInRows", [](Client& client) { hostAddressInTable(client, false); }},
          {"ResultsBehindHold", resultsBehindHold},
          {"SharedWeights", sharedWeights},
          {"SharedWeightsInGraph", sharedWeightsInGraph},
          {"FillsDevice", fillsDevice}};
}

}  // namespace client
