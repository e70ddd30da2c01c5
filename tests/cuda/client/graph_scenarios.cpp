// Graphs that would go wrong if their nodes were simply run one after another.
#include <algorithm>
#include <atomic>
#include <functional>
#include <span>

#include <cudaTypedefs.h>

#include "cuda/client/client.h"

namespace client {
namespace {

CUgraph createGraph() {
  CUgraph graph = nullptr;
  ok(cu.GraphCreate(&graph, 0));
  return graph;
}

CUgraphNode addKernel(CUgraph graph, CUfunction kernel, CUdeviceptr address,
                      uint32_t blocks = kBlocks) {
  CUgraphNode node = nullptr;
  void* arguments[] = {&address};
  const CUDA_KERNEL_NODE_PARAMS work{kernel, blocks, 1, 1, kBlock, 1, 1, 0, arguments};
  ok(cu.GraphAddKernelNode(&node, graph, nullptr, 0, &work));
  return node;
}

CUgraphExec instantiate(CUgraph graph, unsigned flags = 0) {
  CUgraphExec executable = nullptr;
  ok(cu.GraphInstantiateWithFlags(&executable, graph, flags));
  return executable;
}

void update(CUgraphExec executable, CUgraph graph) {
  CUgraphExecUpdateResultInfo info;
  ok(cu.GraphExecUpdate(executable, graph, &info));
}

void launchAndVerify(CUgraphExec executable, Tracked& data) {
  ok(cu.GraphLaunch(executable, nullptr));
  advanceOnHost(data.expected);
  verify(data);
}

void disabledNode(Client& client) {
  const auto setEnabled = exported<PFN_cuGraphNodeSetEnabled_v11060>("cuGraphNodeSetEnabled");
  Tracked always = track();
  Tracked sometimes = track(pattern(2));
  CUgraph graph = createGraph();
  addKernel(graph, client.advanceKernel, always.address);
  CUgraphNode node = addKernel(graph, client.advanceKernel, sometimes.address);
  CUgraphExec executable = instantiate(graph);
  ok(setEnabled(executable, node, 0));
  update(executable, graph);
  launchAndVerify(executable, always);
  verify(sometimes);
  ok(setEnabled(executable, node, 1));
  launchAndVerify(executable, sometimes);
}

void deviceLaunchGraph(Client& client) {
  Tracked data = track();
  CUgraph graph = createGraph();
  addKernel(graph, client.advanceKernel, data.address);
  CUgraphExec executable = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
  client.advance(data);
  launchAndVerify(executable, data);
  client.advance(data);
  verify(data);
}

void oldInstantiation(Client& client) {
  using Instantiate = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
  Tracked data = track();
  CUgraph graph = createGraph();
  addKernel(graph, client.advanceKernel, data.address);
  CUgraphExec executable = nullptr;
  ok(exported<Instantiate>("cuGraphInstantiate_v2")(&executable, graph, nullptr, nullptr, 0));
  launchAndVerify(executable, data);
}

/// The other context has launches of its own on its data before and after the graph.
void graphWith(Client& client, CUcontext other) {
  CUgraph graph = createGraph();
  ok(cu.CtxSetCurrent(other));
  CUfunction advance = loadAdvance();
  Tracked theirs = track(pattern(2));
  addKernel(graph, advance, theirs.address);
  advanceWith(advance, theirs);
  CUevent advanced = record(nullptr);

  ok(cu.CtxSetCurrent(client.context));
  Tracked ours = track();
  addKernel(graph, client.advanceKernel, ours.address);
  ok(cu.StreamWaitEvent(nullptr, advanced, 0));
  launchAndVerify(instantiate(graph), ours);
  advanceOnHost(theirs.expected);

  ok(cu.CtxSetCurrent(other));
  advanceWith(advance, theirs);
  verify(theirs);
}

void graphAcrossDevices(Client& client) {
  int count = 0;
  ok(cu.DeviceGetCount(&count));
  skipUnless(count > 1, "two devices");
  CUcontext second = nullptr;
  ok(cu.DevicePrimaryCtxRetain(&second, 1));
  graphWith(client, second);
}

void graphAcrossContexts(Client& client) {
  CUcontext second = nullptr;
  ok(cu.CtxCreate(&second, nullptr, 0, client.device));
  graphWith(client, second);
}

/// Destroys a graph whose launch still waits for the host.
void userObjectOutlivesLaunch(Client& client) {
  static std::atomic<bool> destroyed;
  Tracked data = track();
  void* flag = nullptr;
  ok(cu.MemHostAlloc(&flag, kWord, CU_MEMHOSTALLOC_DEVICEMAP));
  const std::atomic_ref raised(*static_cast<uint32_t*>(flag));
  raised = 0;
  CUgraph graph = createGraph();
  addKernel(graph, client.advanceKernel, data.address);
  addKernel(graph, client.kernel("spinUntilSet"), reinterpret_cast<CUdeviceptr>(flag), 1);
  CUuserObject object = nullptr;
  ok(exported<PFN_cuUserObjectCreate_v11030>("cuUserObjectCreate")(
      &object, &destroyed, [](void*) { destroyed = true; }, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  ok(exported<PFN_cuGraphRetainUserObject_v11030>("cuGraphRetainUserObject")(
      graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  CUgraphExec executable = instantiate(graph);
  ok(cu.GraphDestroy(graph));
  ok(cu.GraphLaunch(executable, nullptr));
  ok(cu.GraphExecDestroy(executable));
  require(!destroyed, "the user object to outlive the launch");
  raised = 1;
  advanceOnHost(data.expected);
  verify(data);
}

// Builds a graph from captured work and conditional nodes, each behind the one before.
class Sequence {
 public:
  Sequence(CUgraph graph, CUcontext context) : graph_(graph), context_(context) {}

  CUgraphConditionalHandle createHandle(unsigned value) const {
    CUgraphConditionalHandle handle = 0;
    ok(procAddress<PFN_cuGraphConditionalHandleCreate_v12030>(
        "cuGraphConditionalHandleCreate", 12030)(&handle, graph_, context_, value,
                                                 CU_GRAPH_COND_ASSIGN_DEFAULT));
    return handle;
  }

  std::vector<Sequence> addCondition(CUgraphConditionalHandle handle,
                                     CUgraphConditionalNodeType type, unsigned count) {
    CUgraphNodeParams work{CU_GRAPH_NODE_TYPE_CONDITIONAL};
    work.conditional = {handle, type, count, nullptr, context_};
    CUgraphNode node = nullptr;
    ok(procAddress<PFN_cuGraphAddNode_v12030>("cuGraphAddNode", 12030)(
        &node, graph_, last_.data(), nullptr, last_.size(), &work));
    last_ = {node};
    std::vector<Sequence> bodies;
    for (CUgraph body : std::span(work.conditional.phGraph_out, count))
      bodies.emplace_back(body, context_);
    return bodies;
  }

  void capture(const std::function<void(CUstream)>& enqueue) {
    CUstream stream = createStream();
    ok(procAddress<PFN_cuStreamBeginCaptureToGraph_v12030>("cuStreamBeginCaptureToGraph", 12030)(
        stream, graph_, last_.data(), nullptr, last_.size(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    enqueue(stream);
    CUstreamCaptureStatus status{};
    const CUgraphNode* last = nullptr;
    size_t count = 0;
    ok(procAddress<PFN_cuStreamGetCaptureInfo_v12030>("cuStreamGetCaptureInfo", 12030)(
        stream, &status, nullptr, nullptr, &last, nullptr, &count));
    last_.assign(last, last + count);
    ok(cu.StreamEndCapture(stream, &graph_));
  }

 private:
  CUgraph graph_;
  CUcontext context_;
  std::vector<CUgraphNode> last_;
};

// An upload, a loop with two branches inside, and a download. With an argument, the loop also
// copies to the host.
void conditionalGraph(Client& client) {
  CUmodule module = loadModule(contentsOf(builtPath("machine_code.ptx")).c_str());
  Tracked data = track();
  const Tracked odd = track(pattern(2));
  const Tracked even = track(pattern(3));
  const Tracked turns = track({0});
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, 2 * kBytes, 0));
  const std::span host(static_cast<uint32_t*>(pinned), size_t{2} * kCount);
  std::ranges::copy(data.expected, host.begin());
  const auto combineWith = [&](const Tracked& other) {
    return [&](CUstream stream) {
      launch(functionIn(module, "combine"), {stream}, data.address, data.address, other.address);
    };
  };
  const auto downloadTo = [&](size_t index) {
    return [&, index](CUstream stream) {
      ok(cu.MemcpyDtoHAsync(&host[index], data.address, kBytes, stream));
    };
  };

  CUgraph graph = createGraph();
  Sequence outer(graph, client.context);
  const CUgraphConditionalHandle loop = outer.createHandle(1);
  outer.capture([&](CUstream on) { ok(cu.MemcpyHtoDAsync(data.address, pinned, kBytes, on)); });
  Sequence body = outer.addCondition(loop, CU_GRAPH_COND_TYPE_WHILE, 1).front();
  const CUgraphConditionalHandle branch = body.createHandle(0);
  body.capture([&](CUstream stream) {
    launch(functionIn(module, "steer"), {stream, 1}, turns.address, loop, branch);
  });
  std::vector<Sequence> branches = body.addCondition(branch, CU_GRAPH_COND_TYPE_IF, 2);
  branches[0].capture(combineWith(odd));
  branches[1].capture(combineWith(even));
  if (!client.arguments.empty()) body.capture(downloadTo(kCount));
  outer.capture(downloadTo(0));

  CUgraphExec executable = instantiate(graph);
  CUstream stream = createStream();
  constexpr int kLaunches = 6;
  for (int round = 0; round < kLaunches; ++round) ok(cu.GraphLaunch(executable, stream));
  ok(cu.GraphExecDestroy(executable));
  ok(cu.StreamSynchronize(stream));
  for (int turn = 1; turn <= 4 * kLaunches; ++turn) {
    for (size_t index = 0; index < kCount; ++index)
      data.expected[index] =
          data.expected[index] * 5 + (turn % 2 != 0 ? odd : even).expected[index];
  }
  say(std::ranges::equal(host.first(kCount), data.expected) ? "right" : "wrong");
}

}  // namespace

Scenarios graphScenarios() {
  return {{"ConditionalGraph", conditionalGraph},
          {"DisabledNode", disabledNode},
          {"DeviceLaunchGraph", deviceLaunchGraph},
          {"OldInstantiation", oldInstantiation},
          {"GraphAcrossDevices", graphAcrossDevices},
          {"GraphAcrossContexts", graphAcrossContexts},
          {"UserObjectOutlivesLaunch", userObjectOutlivesLaunch}};
}

}  // namespace client
