// Graphs. Work that is captured goes to the driver unchanged. When the graph is launched, it runs
// step by step if that protects any of its kernels, and otherwise as it is.
#include <algorithm>
#include <utility>

#include "intercept/cuda/graph_steps.h"
#include "intercept/cuda/launch.h"

namespace twofold::cuda {
namespace {

struct GraphEntry {
  GraphSteps steps{.obstacle = "Twofold did not see its graph instantiated"};
  uint64_t launches = 0;
  std::weak_ptr<Stream> lastStream;
};

// Guarded by the interceptor's lock.
std::unordered_map<CUgraphExec, GraphEntry>& graphs() {
  static auto* all = new std::unordered_map<CUgraphExec, GraphEntry>;
  return *all;
}

struct UnprotectedKernel {
  std::string name;
  std::string reason;
};

CUresult launchWhole(Interceptor& state, const StreamPlace& place, GraphEntry& graph,
                     const std::function<CUresult()>& run) {
  const GraphSteps& steps = graph.steps;
  std::vector<UnprotectedKernel> kernels;
  for (CUfunction kernel : steps.kernels()) {
    kernels.push_back({nameOf(state.kernelFor(kernel)),
                       steps.obstacle ? reasonFor(steps.obstacle, state, *place.context, kernel)
                                      : whyUnprotectable(state, *place.context, kernel)});
  }
  // Its kernels may be hidden in conditional nodes.
  if (kernels.empty() && !steps.graph) kernels.push_back({"(graph)", steps.obstacle});
  Protector& protector = *place.context->protector;
  for (const auto& [name, reason] : kernels) protector.beforeUncontainedLaunch(name, reason);
  const auto tallies = [&] {
    std::vector<Journal::Tally> all;
    all.reserve(kernels.size());
    for (const auto& [name, reason] : kernels) all.push_back(protector.tally(name, reason));
    return all;
  };
  return runUnprotected(state, place, graph.launches++, tallies, run);
}

CUresult launchGraph(Next<PFN_cuGraphLaunch_v10000> next, CUgraphExec handle, CUstream stream) {
  const Locked state;
  const StreamPlace place = handle ? state->streamFor(next.stream(stream)) : StreamPlace{};
  if (!place) return next(handle, stream);
  GraphEntry& graph = graphs()[handle];
  const auto isProtectable = [&](CUfunction kernel) {
    return whyUnprotectable(*state, *place.context, kernel).empty();
  };
  if (graph.steps.obstacle || std::ranges::none_of(graph.steps.kernels(), isProtectable)) {
    return launchWhole(*state, place, graph, [&] { return next(handle, stream); });
  }
  // The launches of one graph follow each other, whatever their streams.
  if (const auto last = std::exchange(graph.lastStream, place.stream).lock()) {
    try {
      place.stream->queue().waitFor(last->queue());
    } catch (const DriverError&) {
      return next(handle, stream);  // The context has failed, and the driver says how.
    }
  }
  return graph.steps.run(state->api, next.stream(stream));
}

CUresult adopt(CUresult status, const CUgraphExec* handle, CUgraph graph) {
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  graphs()[*handle].steps = stepsOf(state->api, graph);
  return status;
}

// While a stream is captured, the driver forbids the waits that a verdict needs.
constexpr auto kBeginCapture = [](auto next, auto... arguments) {
  const Locked state;
  if (state->openCaptures == 0) state->settleAll();
  const CUresult status = next(arguments...);
  if (status == CUDA_SUCCESS) ++state->openCaptures;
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

void hookGraphs(Hooks& hooks) {
  constexpr auto kInstantiate = [](auto next, CUgraphExec* handle, CUgraph graph, auto options) {
    return adopt(next(handle, graph, options), handle, graph);
  };
  constexpr auto kUpdate = [](auto next, CUgraphExec handle, CUgraph graph, auto... results) {
    return adopt(next(handle, graph, results...), &handle, graph);
  };
  constexpr auto kChangeNode = [](auto next, CUgraphExec handle, auto... change) {
    const Locked state;
    const CUresult status = next(handle, change...);
    if (status == CUDA_SUCCESS) {
      graphs()[handle].steps.obstacle =
          "a node of its graph was changed in place; cudaGraphExecUpdate keeps it protected";
    }
    return status;
  };
  hooks.on_cuStreamBeginCapture_v2 = kBeginCapture;
  hooks.on_cuStreamBeginCaptureToGraph = kBeginCapture;
  hooks.on_cuStreamEndCapture = endCapture;
  hooks.on_cuGraphInstantiateWithFlags = kInstantiate;
  hooks.on_cuGraphInstantiateWithParams = kInstantiate;
  hooks.on_cuGraphExecUpdate = kUpdate;
  hooks.on_cuGraphExecUpdate_v2 = kUpdate;
  hooks.on_cuGraphExecKernelNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecKernelNodeSetParams_v2 = kChangeNode;
  hooks.on_cuGraphExecMemcpyNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecMemsetNodeSetParams = kChangeNode;
  hooks.on_cuGraphExecNodeSetParams = kChangeNode;
  hooks.on_cuGraphNodeSetEnabled = kChangeNode;
  hooks.on_cuGraphLaunch = launchGraph;
  hooks.on_cuGraphExecDestroy = [](auto next, CUgraphExec handle) {
    const Locked state;
    graphs().erase(handle);
    return next(handle);
  };
}

}  // namespace twofold::cuda
