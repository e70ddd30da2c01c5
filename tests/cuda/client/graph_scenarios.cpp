// Graphs that would go wrong if their nodes were simply run one after another.
#include <atomic>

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

}  // namespace

Scenarios graphScenarios() {
  return {{"DisabledNode", disabledNode},
          {"DeviceLaunchGraph", deviceLaunchGraph},
          {"OldInstantiation", oldInstantiation},
          {"GraphAcrossDevices", graphAcrossDevices},
          {"GraphAcrossContexts", graphAcrossContexts},
          {"UserObjectOutlivesLaunch", userObjectOutlivesLaunch}};
}

}  // namespace client
