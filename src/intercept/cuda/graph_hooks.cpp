// Graphs. Work that is captured goes to the driver unchanged, and Twofold follows what each
// executable graph holds, to protect it when it is launched.
#include <cstring>

#include "intercept/cuda/graph_launch.h"
#include "intercept/cuda/unseen_work.h"

namespace twofold::cuda {
namespace {

// The driver keeps a graph's user objects alive until its launches have ended. For launches that
// Twofold has made in its place, this does.
struct Retired {
  std::shared_ptr<const void> holdings;
  std::function<bool()> hasEnded;
};

// Guarded by the interceptor's lock.
std::unordered_map<CUgraphExec, std::shared_ptr<GraphLauncher>>& graphs() {
  static auto* all = new std::unordered_map<CUgraphExec, std::shared_ptr<GraphLauncher>>;
  return *all;
}

std::shared_ptr<GraphLauncher> launcherOf(CUgraphExec handle) {
  std::shared_ptr<GraphLauncher>& launcher = graphs()[handle];
  if (!launcher) launcher = std::make_shared<GraphLauncher>(std::nullopt, false);
  return launcher;
}

// Before it is changed or destroyed.
void retireHoldings(Interceptor& state, const GraphLauncher& launcher) {
  static auto& retired = *new std::vector<Retired>;
  if (state.openCaptures == 0)
    std::erase_if(retired, [](const Retired& one) { return one.hasEnded(); });
  const std::shared_ptr<Stream> stream = launcher.lastStream();
  if (!stream || !launcher.holdings()) return;
  // During a capture its end cannot be watched, and the objects are kept for good.
  if (state.openCaptures != 0)
    return retired.push_back({launcher.holdings(), [] { return false; }});
  try {
    for (const auto& route : state.routes.all()) route->join(stream);
    // Without a copy of the graph, only waiting keeps its objects for long enough.
    if (launcher.hasRunCopyOfConditions() && !stream->mayBeHeld()) stream->queue().finish();
    std::function<bool()> hasEnded = stream->queue().watchEnd();
    if (!hasEnded()) retired.push_back({launcher.holdings(), std::move(hasEnded)});
  } catch (const DriverError&) {
    return;  // The context has failed, so nothing is in flight.
  }
}

CUresult launchGraph(Next<PFN_cuGraphLaunch_v10000> next, CUgraphExec handle, CUstream stream) {
  const auto whole = [&] { return next(handle, stream); };
  const Locked state;
  const StreamPlace place = handle ? state->streamFor(next.stream(stream)) : StreamPlace{};
  if (!place) return runWithoutPlace(*state, next.stream(stream), whole);
  return launcherOf(handle)->launch(*state, place, next.stream(stream), whole);
}

CUresult adopt(CUresult status, const CUgraphExec* handle, CUgraph graph, uint64_t flags) {
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  graphs()[*handle] = std::make_shared<GraphLauncher>(
      GraphNodes(*state, graph), (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0);
  return status;
}

CUresult follow(CUresult status, CUgraphExec handle,
                const std::function<void(Interceptor&, GraphNodes&)>& edit) {
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const std::shared_ptr<GraphLauncher> launcher = launcherOf(handle);
  retireHoldings(*state, *launcher);
  launcher->change([&](GraphNodes& nodes) { edit(*state, nodes); });
  return status;
}

constexpr auto kUpdate = [](auto next, CUgraphExec handle, CUgraph graph, auto... results) {
  return follow(next(handle, graph, results...), handle,
                [&](Interceptor& state, GraphNodes& nodes) { nodes.update({state, graph}); });
};

// The first version of a kernel's parameters is the start of the later ones.
template <class Given>
NodeWork kernelNodeOf(const Given& given) {
  CUDA_KERNEL_NODE_PARAMS full{};
  std::memcpy(&full, &given, std::min(sizeof full, sizeof given));
  return KernelNode(Interceptor::driver(), full);
}

NodeWork workOf(const CUDA_KERNEL_NODE_PARAMS_v1* given) { return kernelNodeOf(*given); }
NodeWork workOf(const CUDA_KERNEL_NODE_PARAMS_v2* given) { return kernelNodeOf(*given); }
NodeWork workOf(const auto* given) { return *given; }

NodeWork workOf(const CUgraphNodeParams& given) {
  const CUDA_MEMSET_NODE_PARAMS_v2& fill = given.memset;
  switch (given.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return kernelNodeOf(given.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY: return given.memcpy.copyParams;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return CUDA_MEMSET_NODE_PARAMS{fill.dst,         fill.pitch, fill.value,
                                     fill.elementSize, fill.width, fill.height};
    case CU_GRAPH_NODE_TYPE_HOST: return CUDA_HOST_NODE_PARAMS{given.host.fn, given.host.userData};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return EventRecordNode{given.eventRecord.event};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return EventWaitNode{given.eventWait.event};
    default: return {};
  }
}

CUresult changeNode(CUresult status, CUgraphExec handle, CUgraphNode node,
                    const std::function<NodeWork()>& work) {
  return follow(status, handle, [&](Interceptor&, GraphNodes& nodes) { nodes.change(node, work); });
}

CUresult changeChild(CUresult status, CUgraphExec handle, CUgraphNode node, CUgraph child) {
  return follow(status, handle, [&](Interceptor& state, GraphNodes& nodes) {
    nodes.changeChild(node, {state, child});
  });
}

constexpr auto kChangeNode = [](auto next, CUgraphExec handle, CUgraphNode node, const auto* given,
                                auto... context) {
  return changeNode(next(handle, node, given, context...), handle, node,
                    [&] { return workOf(given); });
};

template <class EventNode>
constexpr auto kChangeEvent = [](auto next, CUgraphExec handle, CUgraphNode node, CUevent event) {
  return changeNode(next(handle, node, event), handle, node, [&] { return EventNode{event}; });
};

CUresult changeAnyNode(Next<PFN_cuGraphExecNodeSetParams_v12020> next, CUgraphExec handle,
                       CUgraphNode node, CUgraphNodeParams* given) {
  const CUresult status = next(handle, node, given);
  if (status == CUDA_SUCCESS && given->type == CU_GRAPH_NODE_TYPE_GRAPH)
    return changeChild(status, handle, node, given->graph.graph);
  return changeNode(status, handle, node, [&] { return workOf(*given); });
}

// While a stream is captured, the driver forbids the waits that a verdict needs.
constexpr auto kBeginCapture = [](auto next, CUstream stream, auto... arguments) {
  const Locked state;
  if (!state->routes.isEmpty()) state->giveWay(state->streamFor(next.stream(stream)));
  // From here on no launch is protected, so none is pending once those under way have ended.
  ++state->openCaptures;
  state->noteChange();
  state->protectingCalls.awaitIdle();
  state->settleAll();
  for (const auto& route : state->routes.all()) route->beforeCapture();
  const CUresult status = next(stream, arguments...);
  if (status != CUDA_SUCCESS) --state->openCaptures;
  return status;
};

CUresult endCapture(Next<PFN_cuStreamEndCapture_v10000> next, CUstream stream, CUgraph* graph) {
  const Locked state;
  const bool wasCapturing = state->isCapturing(next.stream(stream));
  const CUresult status = next(stream, graph);
  if (wasCapturing && !state->isCapturing(next.stream(stream))) --state->openCaptures;
  return status;
}

}  // namespace

void dropGraphReplicas() {
  for (const auto& [handle, launcher] : graphs()) launcher->dropReplicas();
}

void hookGraphs(Hooks& hooks) {
  constexpr auto kInstantiateWithLog = [](auto next, CUgraphExec* handle, CUgraph graph,
                                          auto... log) {
    return adopt(next(handle, graph, log...), handle, graph, 0);
  };
  hooks.on_cuStreamBeginCapture = kBeginCapture;
  hooks.on_cuStreamBeginCapture_v2 = kBeginCapture;
  hooks.on_cuStreamBeginRecaptureToGraph = kBeginCapture;
  hooks.on_cuStreamBeginCaptureToGraph = kBeginCapture;
  hooks.on_cuStreamEndCapture = endCapture;
  hooks.on_cuGraphInstantiate = kInstantiateWithLog;
  hooks.on_cuGraphInstantiate_v2 = kInstantiateWithLog;
  hooks.on_cuGraphInstantiateWithFlags = [](auto next, CUgraphExec* handle, CUgraph graph,
                                            auto flags) {
    return adopt(next(handle, graph, flags), handle, graph, flags);
  };
  hooks.on_cuGraphInstantiateWithParams = [](auto next, CUgraphExec* handle, CUgraph graph,
                                             auto* options) {
    return adopt(next(handle, graph, options), handle, graph, options ? options->flags : 0);
  };
  hooks.on_cuGraphExecUpdate = kUpdate;
  hooks.on_cuGraphExecUpdate_v2 = kUpdate;
  hooks.on_cuGraphExecKernelNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecKernelNodeSetParams_v2 = kChangeNode;
  hooks.on_cuGraphExecMemcpyNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecMemsetNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecHostNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecEventRecordNodeSetEvent = kChangeEvent<EventRecordNode>;
  hooks.on_cuGraphExecEventWaitNodeSetEvent = kChangeEvent<EventWaitNode>;
  hooks.on_cuGraphExecNodeSetParams = changeAnyNode;
  hooks.on_cuGraphExecChildGraphNodeSetParams = [](auto next, CUgraphExec handle, CUgraphNode node,
                                                   CUgraph child) {
    return changeChild(next(handle, node, child), handle, node, child);
  };
  hooks.on_cuGraphNodeSetEnabled = [](auto next, CUgraphExec handle, CUgraphNode node,
                                      unsigned isEnabled) {
    return follow(next(handle, node, isEnabled), handle,
                  [&](Interceptor&, GraphNodes& nodes) { nodes.enable(node, isEnabled != 0); });
  };
  hooks.on_cuGraphLaunch = launchGraph;
  hooks.on_cuGraphExecDestroy = [](auto next, CUgraphExec handle) {
    const Locked state;
    if (const auto row = graphs().extract(handle)) retireHoldings(*state, *row.mapped());
    return next(handle);
  };
}

}  // namespace twofold::cuda
