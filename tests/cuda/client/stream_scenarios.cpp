// Streams, threads, contexts and graphs.
#include <array>
#include <thread>

#include "cuda/client/client.h"

namespace client {
namespace {

void severalStreams(Client& client) {
  CUstream streams[] = {createStream(), createStream()};
  Tracked shared = track();
  Tracked own[] = {track(pattern(2)), track(pattern(3))};
  for (int round = 0; round < 4; ++round) {
    CUstream stream = streams[round % 2];
    client.advance(shared, stream);
    ok(cu.StreamWaitEvent(streams[1 - round % 2], record(stream), 0));
    client.advance(own[round % 2], stream);
  }
  ok(cu.CtxSynchronize());
  for (const Tracked& data : {shared, own[0], own[1]}) verify(data);
}

/// Each of four streams in turn updates the same memory, or with an argument its own part of a
/// pool.
void streamsInTurn(Client& client) {
  const CUdeviceptr pool = allocate(4 * kBytes);
  const uint32_t count = client.arguments.empty() ? 1 : 4;
  std::vector<Tracked> parts;
  parts.reserve(count);
  for (uint32_t part = 0; part < count; ++part)
    parts.push_back(trackAt(pool + part * kBytes, pattern(part)));
  const std::array streams{createStream(), createStream(), createStream(), createStream()};
  for (size_t turn = 0; turn < 8; ++turn) {
    CUstream stream = streams.at(turn % streams.size());
    client.advance(parts[turn % parts.size()], stream);
    ok(cu.StreamSynchronize(stream));
  }
  for (const Tracked& part : parts) verify(part);
}

/// Only the legacy stream's own rule orders these launches.
void legacyStream(Client& client) {
  CUstream blocking = createStream(CU_STREAM_DEFAULT);
  Tracked data = track();
  for (CUstream stream : {blocking, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CU_STREAM_LEGACY}) {
    client.advance(data, stream);
  }
  verify(data);
}

void destroyedStream(Client& client) {
  Tracked data = track();
  for (int round = 0; round < 3; ++round) {
    CUstream stream = createStream();
    client.advance(data, stream);
    CUevent done = record(stream);
    ok(cu.StreamDestroy(stream));
    ok(cu.EventSynchronize(done));
  }
  verify(data);
}

void threads(Client& client) {
  std::vector<std::jthread> workers;
  workers.reserve(4);
  for (uint32_t number = 0; number < 4; ++number) {
    workers.emplace_back([&client, number] {
      ok(cu.CtxSetCurrent(client.context));
      CUstream stream = number == 0 ? nullptr : number == 1 ? createStream() : CU_STREAM_PER_THREAD;
      Tracked data = track(pattern(number));
      for (int round = 0; round < 10; ++round) client.advance(data, stream);
      ok(cu.StreamSynchronize(stream));
      verify(data);
    });
  }
}

void timedEvents(Client& client) {
  Tracked data = track();
  CUevent start = record(nullptr);
  client.advance(data);
  CUevent end = record(nullptr);
  ok(cu.EventSynchronize(end));
  float milliseconds = 0;
  ok(cu.EventElapsedTime(&milliseconds, start, end));
  require(milliseconds > 0, "some time to pass");
  verify(data);
}

/// Works in the first context and in another by turns.
void alternateWith(Client& client, CUcontext other) {
  ok(cu.CtxSetCurrent(other));
  CUfunction advance = loadAdvance();
  Tracked theirs = track(pattern(2));
  ok(cu.CtxSetCurrent(client.context));
  Tracked ours = track();
  for (int round = 0; round < 2; ++round) {
    client.advance(ours);
    ok(cu.CtxPushCurrent(other));
    advanceWith(advance, theirs);
    verify(theirs);
    CUcontext popped = nullptr;
    ok(cu.CtxPopCurrent(&popped));
    require(popped == other, "the context that was pushed");
  }
  verify(ours);
}

void severalDevices(Client& client) {
  int count = 0;
  ok(cu.DeviceGetCount(&count));
  skipUnless(count > 1, "two devices");
  CUcontext second = nullptr;
  ok(cu.DevicePrimaryCtxRetain(&second, 1));
  alternateWith(client, second);
}

void severalContexts(Client& client) {
  for (int round = 0; round < 2; ++round) {
    CUcontext second = nullptr;
    ok(cu.CtxCreate(&second, nullptr, 0, client.device));
    alternateWith(client, second);
    ok(cu.CtxDestroy(second));
  }
}

void resetContext(Client& client) {
  for (int round = 0; round < 2; ++round) {
    Tracked data = track();
    advanceWith(loadAdvance(), data);
    verify(data);
    ok(cu.DevicePrimaryCtxReset(client.device));
    ok(cu.DevicePrimaryCtxRetain(&client.context, client.device));
    ok(cu.CtxSetCurrent(client.context));
  }
}

void exitWithoutWaiting(Client& client) {
  Tracked data = track();
  client.advance(data);
}

/// Replays a graph that advances the data `steps` times, between plain launches.
void replay(Client& client, CUgraph graph, Tracked& data, int steps) {
  CUgraphExec executable = nullptr;
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  ok(cu.GraphDestroy(graph));
  CUstream stream = createStream();
  for (int round = 0; round < 2; ++round) {
    client.advance(data, stream);
    ok(cu.GraphLaunch(executable, stream));
    for (int step = 0; step < steps; ++step) advanceOnHost(data.expected);
  }
  client.advance(data, stream);
  ok(cu.StreamSynchronize(stream));
  ok(cu.GraphExecDestroy(executable));
  verify(data);
}

void capturedGraph(Client& client) {
  Tracked data = track();
  const Tracked copy = track();
  CUstream stream = createStream();
  CUgraph graph = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ok(cu.MemcpyDtoDAsync(copy.address, data.address, kBytes, stream));
  launch(client.advanceKernel, {stream}, copy.address);
  ok(cu.MemcpyDtoDAsync(data.address, copy.address, kBytes, stream));
  launch(client.advanceKernel, {stream}, data.address);
  ok(cu.StreamEndCapture(stream, &graph));
  verify(data);
  replay(client, graph, data, 2);
}

void builtGraph(Client& client) {
  Tracked data = track();
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  void* arguments[] = {&data.address};
  const CUDA_KERNEL_NODE_PARAMS kernel{
      client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, arguments};
  ok(cu.GraphCreate(&graph, 0));
  ok(cu.GraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  replay(client, graph, data, 1);
}

CUgraph captureAdvance(Client& client, const Tracked& data) {
  CUstream stream = createStream();
  CUgraph graph = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(client.advanceKernel, {stream}, data.address);
  ok(cu.StreamEndCapture(stream, &graph));
  return graph;
}

/// Turns one executable graph to other data, in two ways.
void updatedGraph(Client& client) {
  Tracked all[] = {track(pattern(1)), track(pattern(2)), track(pattern(3))};
  CUgraph graph = captureAdvance(client, all[0]);
  CUgraphExec executable = nullptr;
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  ok(cu.GraphLaunch(executable, nullptr));

  CUgraphNode node = nullptr;
  size_t count = 1;
  void* arguments[] = {&all[1].address};
  const CUDA_KERNEL_NODE_PARAMS kernel{
      client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, arguments};
  ok(cu.GraphGetNodes(graph, &node, &count));
  ok(cu.GraphExecKernelNodeSetParams(executable, node, &kernel));
  ok(cu.GraphLaunch(executable, nullptr));

  CUgraphExecUpdateResultInfo info;
  ok(cu.GraphExecUpdate(executable, captureAdvance(client, all[2]), &info));
  ok(cu.GraphLaunch(executable, nullptr));
  for (Tracked& data : all) {
    advanceOnHost(data.expected);
    verify(data);
  }
}

void graphWithHostNode(Client& client) {
  Tracked data = track();
  CUgraph graph = captureAdvance(client, data);
  CUgraphNode node = nullptr;
  int calls = 0;
  const CUDA_HOST_NODE_PARAMS count{[](void* counter) { ++*static_cast<int*>(counter); }, &calls};
  ok(cu.GraphAddHostNode(&node, graph, nullptr, 0, &count));
  replay(client, graph, data, 1);
  require(calls == 2, "one call for each replay");
}

/// No launch before it shows the kernel to Twofold.
void wholeGraphAlone(Client& client) {
  Tracked data = track();
  CUgraph graph = captureAdvance(client, data);
  CUgraphNode node = nullptr;
  const CUDA_HOST_NODE_PARAMS idle{[](void*) {}, nullptr};
  ok(cu.GraphAddHostNode(&node, graph, nullptr, 0, &idle));
  CUgraphExec executable = nullptr;
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  ok(cu.GraphLaunch(executable, nullptr));
  advanceOnHost(data.expected);
  verify(data);
}

}  // namespace

Scenarios streamScenarios() {
  return {{"SeveralStreams", severalStreams},
          {"StreamsInTurn", streamsInTurn},
          {"LegacyStream", legacyStream},
          {"WholeGraphAlone", wholeGraphAlone},
          {"DestroyedStream", destroyedStream},
          {"Threads", threads},
          {"TimedEvents", timedEvents},
          {"SeveralDevices", severalDevices},
          {"SeveralContexts", severalContexts},
          {"ResetContext", resetContext},
          {"ExitWithoutWaiting", exitWithoutWaiting},
          {"CapturedGraph", capturedGraph},
          {"BuiltGraph", builtGraph},
          {"UpdatedGraph", updatedGraph},
          {"GraphWithHostNode", graphWithHostNode}};
}

}  // namespace client
