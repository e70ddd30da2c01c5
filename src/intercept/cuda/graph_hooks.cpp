// Graphs. Work that is captured goes to the driver unchanged. When the graph is launched, it runs
// step by step if that protects any of its kernels, and otherwise as it is.
#include <algorithm>
#include <utility>

#include "intercept/cuda/graph_steps.h"
#include "intercept/cuda/launch.h"

namespace twofold::cuda {
namespace {

struct GraphEntry {
  /// Shared, since a launch gives up the lock while it waits.
  std::shared_ptr<GraphSteps> steps = std::make_shared<GraphSteps>(
      GraphSteps{.obstacle = "Twofold did not see its graph instantiated"});
  uint64_t launches = 0;
  std::weak_ptr<Stream> lastStream;
};

// Guarded by the interceptor's lock.
std::unordered_map<CUgraphExec, GraphEntry>& graphs() {
  static auto* all = new std::unordered_map<CUgraphExec, GraphEntry>;
  return *all;
}

// Where each of its kernels is counted if it runs whole. Nothing if any can be protected.
std::optional<std::vector<Journal::Tally>> admitWhole(Interceptor& state, ContextEntry& context,
                                                      const GraphSteps& steps) {
  const Dispatcher& dispatcher = context.protector->dispatcher();
  std::optional<Reason> obstacle;
  if (steps.obstacle) obstacle = {ReasonCode::Graph, steps.obstacle};
  std::vector<std::pair<std::shared_ptr<ProgramKernel>, Reason>> kernels;
  for (CUfunction handle : steps.kernels()) {
    const std::shared_ptr<ProgramKernel> kernel = kernelIn(state, context, handle)->code;
    const std::optional<Reason> reason = dispatcher.refusalOf(*kernel, obstacle);
    if (!reason) return std::nullopt;
    kernels.emplace_back(kernel, *reason);
  }
  // Its kernels may be hidden in conditional nodes.
  if (kernels.empty() && !steps.graph)
    kernels.emplace_back(context.protector->createKernel("(graph)", *obstacle), *obstacle);
  std::vector<Journal::Tally> tallies;
  for (const auto& [kernel, reason] : kernels) {
    dispatcher.admitUnprotected(kernel->name(), reason);
    tallies.push_back(kernel->unprotectedTally(reason));
  }
  return tallies;
}

CUresult launchGraph(Next<PFN_cuGraphLaunch_v10000> next, CUgraphExec handle, CUstream stream) {
  const auto whole = [&] { return next(handle, stream); };
  const Locked state;
  const StreamPlace place = handle ? state->streamFor(next.stream(stream)) : StreamPlace{};
  if (!place) return whileUnlocked(whole);
  const std::shared_ptr<const GraphSteps> steps = graphs()[handle].steps;
  if (auto tallies = admitWhole(*state, *place.context, *steps))
    return runUnprotected(*state, place, graphs()[handle].launches++, std::move(*tallies), whole);
  // The launches of one graph follow each other, whatever their streams.
  if (const auto last = std::exchange(graphs()[handle].lastStream, place.stream).lock()) {
    try {
      place.stream->queue().waitFor(last->queue());
    } catch (const DriverError&) {
      return whileUnlocked(whole);  // The context has failed, and the driver says how.
    }
  }
  return steps->run(state->api, next.stream(stream));
}

CUresult adopt(CUresult status, const CUgraphExec* handle, CUgraph graph) {
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  graphs()[*handle].steps = std::make_shared<GraphSteps>(stepsOf(state->api, graph));
  return status;
}

// While a stream is captured, the driver forbids the waits that a verdict needs.
constexpr auto kBeginCapture = [](auto next, auto... arguments) {
  const Locked state;
  // From here on no launch is protected, so none is pending once those under way have ended.
  ++state->openCaptures;
  state->noteChange();
  state->protectingCalls.awaitIdle();
  state->settleAll();
  const CUresult status = next(arguments...);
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
      graphs()[handle].steps->obstacle =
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
