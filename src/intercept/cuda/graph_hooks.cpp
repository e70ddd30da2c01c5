// Graphs. Work that is captured goes to the driver unchanged. When the graph is launched, it runs
// step by step if that protects any of its kernels, and otherwise as it is.
#include <algorithm>
#include <set>
#include <utility>

#include "intercept/cuda/graph_steps.h"
#include "intercept/cuda/launch.h"
#include "intercept/cuda/unseen_work.h"

namespace twofold::cuda {
namespace {

struct GraphEntry {
  /// Shared, since a launch gives up the lock while it waits.
  std::shared_ptr<GraphSteps> steps = std::make_shared<GraphSteps>(
      GraphSteps{.obstacle = "Twofold did not see its graph instantiated", .hidesKernels = true});
  uint64_t launches = 0;
  std::weak_ptr<Stream> lastStream;
  // An update changes neither of these.
  std::set<CUgraphNode> disabledNodes;
  bool isForDeviceLaunch = false;

  /// Why it must run as it is, or null.
  const char* obstacle() const {
    if (isForDeviceLaunch) return "its graph is instantiated for launches from the device";
    return disabledNodes.empty() ? steps->obstacle : "a node of its graph is disabled";
  }
};

// The driver keeps a graph's user objects alive until its launches have ended. For a launch that
// runs step by step, the copy of the graph does.
struct StepsInFlight {
  std::shared_ptr<const GraphSteps> steps;
  std::function<bool()> hasEnded;
};

// Guarded by the interceptor's lock.
std::unordered_map<CUgraphExec, GraphEntry>& graphs() {
  static auto* all = new std::unordered_map<CUgraphExec, GraphEntry>;
  return *all;
}

// Guarded likewise. It first forgets those that have ended, unless a capture forbids asking.
std::vector<StepsInFlight>& stepsInFlight(const Interceptor& state) {
  static auto* all = new std::vector<StepsInFlight>;
  if (state.openCaptures == 0)
    std::erase_if(*all, [](const StepsInFlight& launch) { return launch.hasEnded(); });
  return *all;
}

// Where each of its kernels is counted if it runs whole. Nothing if any can be protected.
std::optional<std::vector<Journal::Tally>> admitWhole(Interceptor& state, ContextEntry& context,
                                                      const GraphSteps& steps,
                                                      const char* whyWhole) {
  const Dispatcher& dispatcher = context.protector->dispatcher();
  std::optional<Reason> obstacle;
  if (whyWhole) obstacle = {ReasonCode::Graph, whyWhole};
  std::vector<std::pair<std::shared_ptr<ProgramKernel>, Reason>> kernels;
  for (CUfunction handle : steps.kernels()) {
    const std::shared_ptr<ProgramKernel> kernel = kernelIn(state, context, handle)->code;
    const std::optional<Reason> reason = dispatcher.refusalOf(*kernel, obstacle);
    if (!reason) return std::nullopt;
    kernels.emplace_back(kernel, *reason);
  }
  if (steps.hidesKernels)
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
  if (!place) return runWithoutPlace(*state, next.stream(stream), whole);
  const std::shared_ptr<const GraphSteps> steps = graphs()[handle].steps;
  const bool spreads = steps->leaves(*state, *place.context);
  const char* obstacle =
      spreads ? "its graph spans several devices or contexts" : graphs()[handle].obstacle();
  if (auto tallies = admitWhole(*state, *place.context, *steps, obstacle)) {
    CUresult status = CUDA_SUCCESS;
    const auto run = [&] {
      status =
          runUnprotected(*state, place, graphs()[handle].launches++, std::move(*tallies), whole);
    };
    spreads || steps->hidesKernels ? withAllMemoryInReach(*state, run) : run();
    return status;
  }
  // The launches of one graph follow each other, whatever their streams.
  if (const auto last = std::exchange(graphs()[handle].lastStream, place.stream).lock()) {
    try {
      place.stream->queue().waitFor(last->queue());
    } catch (const DriverError&) {
      return whileUnlocked(whole);  // The context has failed, and the driver says how.
    }
  }
  const CUresult status = steps->run(state->api, next.stream(stream));
  try {
    stepsInFlight(*state).push_back({steps, place.stream->queue().watchEnd()});
  } catch (const DriverError&) {
    return status;  // The context has failed, so nothing is in flight.
  }
  return status;
}

CUresult adopt(CUresult status, const CUgraphExec* handle, CUgraph graph, uint64_t flags) {
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  graphs()[*handle] = {
      .steps = std::make_shared<GraphSteps>(stepsOf(state->api, graph)),
      .isForDeviceLaunch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0};
  return status;
}

constexpr auto kUpdate = [](auto next, CUgraphExec handle, CUgraph graph, auto... results) {
  const CUresult status = next(handle, graph, results...);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  graphs()[handle].steps = std::make_shared<GraphSteps>(stepsOf(state->api, graph));
  return status;
};

CUresult setEnabled(Next<PFN_cuGraphNodeSetEnabled_v11060> next, CUgraphExec handle,
                    CUgraphNode node, unsigned isEnabled) {
  const CUresult status = next(handle, node, isEnabled);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  std::set<CUgraphNode>& disabled = graphs()[handle].disabledNodes;
  if (isEnabled != 0) {
    disabled.erase(node);
  } else {
    disabled.insert(node);
  }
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
  constexpr auto kInstantiateWithLog = [](auto next, CUgraphExec* handle, CUgraph graph,
                                          auto... log) {
    return adopt(next(handle, graph, log...), handle, graph, 0);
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
  hooks.on_cuGraphExecNodeSetParams = kChangeNode;
  hooks.on_cuGraphNodeSetEnabled = setEnabled;
  hooks.on_cuGraphLaunch = launchGraph;
  hooks.on_cuGraphExecDestroy = [](auto next, CUgraphExec handle) {
    const Locked state;
    graphs().erase(handle);
    stepsInFlight(*state);
    return next(handle);
  };
}

}  // namespace twofold::cuda
