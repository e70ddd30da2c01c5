#include "intercept/cuda/graph_launch.h"

#include <algorithm>

#include "device/clock.h"
#include "intercept/cuda/transfer.h"
#include "intercept/cuda/unchanged_launch.h"
#include "intercept/cuda/unseen_work.h"
#include "runtime/launch/regions.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

// As many as a kernel has first trials.
constexpr uint64_t kLaunchesBeforeReplicas = 2;
constexpr const char* kHasConditions = "its graph has conditional nodes, and cannot be copied";

struct StepRunner {
  CUresult operator()(std::monostate /*nothing*/) const { return CUDA_SUCCESS; }
  CUresult operator()(const KernelNode& node) const {
    return node.asCall(stream, [&](LaunchCall& call) {
      call.prefersUnchangedRoute = prefersUnchangedRoute;
      call.isNodeOfGraph = true;
      call.isDrawn = isDrawn;
      return launch(call, [&] {
        const CUDA_KERNEL_NODE_PARAMS& shape = node.shape;
        const CUlaunchConfig config{shape.gridDimX,
                                    shape.gridDimY,
                                    shape.gridDimZ,
                                    shape.blockDimX,
                                    shape.blockDimY,
                                    shape.blockDimZ,
                                    shape.sharedMemBytes,
                                    stream,
                                    const_cast<CUlaunchAttribute*>(node.attributes.data()),
                                    static_cast<unsigned>(node.attributes.size())};
        return api.cuLaunchKernelEx(&config, node.kernel, call.parameters, call.extra);
      });
    });
  }
  CUresult operator()(const CUDA_MEMCPY3D& copy) const {
    return runTransfer(transferOf(copy), stream,
                       [&] { return api.cuMemcpy3DAsync(&copy, stream); });
  }
  CUresult operator()(const CUDA_MEMSET_NODE_PARAMS& node) const {
    const FillCommand fill = fillOf(node);
    return runTransfer({.written = fill.to, .command = fill}, stream,
                       [&] { return issue(api, fill, 0, stream); });
  }
  CUresult operator()(const CUDA_HOST_NODE_PARAMS& node) const {
    return hooks().on_cuLaunchHostFunc({api.cuLaunchHostFunc, false}, stream, node.fn,
                                       node.userData);
  }
  CUresult operator()(EventRecordNode node) const {
    return hooks().on_cuEventRecord({api.cuEventRecord, false}, node.event, stream);
  }
  CUresult operator()(EventWaitNode node) const {
    return hooks().on_cuStreamWaitEvent({api.cuStreamWaitEvent, false}, stream, node.event, 0);
  }
  // A condition is never a step of its own.
  CUresult operator()(const Condition& /*condition*/) const { return CUDA_ERROR_NOT_SUPPORTED; }

  static FillCommand fillOf(const CUDA_MEMSET_NODE_PARAMS& node) {
    return {{node.dst, node.width * node.elementSize, node.height, node.pitch},
            node.value,
            node.elementSize};
  }

  const Api& api;
  CUstream stream;
  bool prefersUnchangedRoute;
  bool isDrawn = false;
};

// Whether a node belongs to another context, or touches the memory of another device.
bool leaves(Interceptor& state, const ContextEntry& context, const NodeWork& work) {
  const auto isElsewhere = [&](CUdeviceptr address) {
    const MemoryEntry* entry = state.memory.holding(address);
    return entry && entry->device != context.device->handle();
  };
  if (const auto* fill = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work)) return isElsewhere(fill->dst);
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&work)) {
    const Transfer transfer = transferOf(*copy);
    return isElsewhere(transfer.read.address) || isElsewhere(transfer.written.address);
  }
  const auto* node = std::get_if<KernelNode>(&work);
  if (!node) return false;
  const std::shared_ptr<ModuleEntry>& module = state.kernelFor(node->kernel).module;
  // A module's function runs where it was loaded. Only a green context shares its modules.
  CUcontext own = node->shape.ctx ? node->shape.ctx : module ? module->context : nullptr;
  return own && own != context.device->context();
}

bool spreadsOut(Interceptor& state, const ContextEntry& context,
                const std::vector<GraphStep>& steps) {
  return std::ranges::any_of(
      steps, [&](const GraphStep& step) { return leaves(state, context, step.work); });
}

std::optional<Reason> refusalOf(const ContextEntry& context, const KernelNode& node,
                                ProgramKernel& kernel) {
  LaunchCall call;
  call.setAttributes(node.attributes);
  return context.protector->dispatcher().refusalOf(kernel, call.whyNotRewritten());
}

bool mayRunUnchanged(const ContextEntry& context, ProgramKernel& kernel,
                     const std::optional<Reason>& refusal) {
  return Routes::areUsedFor(context.protector->run(), kernel) && !varies(kernel) &&
         (!refusal || leavesUnchangedRouteOpen(*refusal));
}

std::optional<Command> commandOf(Interceptor& state, ContextEntry& context, const NodeWork& work) {
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&work)) return transferOf(*copy).command;
  if (const auto* fill = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work))
    return StepRunner::fillOf(*fill);
  const auto* node = std::get_if<KernelNode>(&work);
  if (!node) return std::nullopt;
  const std::shared_ptr<KernelInContext> kernel = kernelIn(state, context, node->kernel);
  std::optional<Command> command;
  if (mayRunUnchanged(context, *kernel->code, refusalOf(context, *node, *kernel->code))) {
    node->asCall(nullptr, [&](const LaunchCall& call) {
      command = commandFor(state, context, *kernel, call);
      return CUDA_SUCCESS;
    });
  }
  return command;
}

// Nothing if one of them is no command.
std::optional<std::vector<ConditionalGraph::Node>> nodesOf(Interceptor& state,
                                                           ContextEntry& context,
                                                           std::span<const GraphStep> steps,
                                                           size_t first) {
  std::vector<ConditionalGraph::Node> nodes;
  for (const GraphStep& step : steps) {
    ConditionalGraph::Node& node = nodes.emplace_back();
    for (const size_t earlier : step.after) {
      if (earlier >= first) node.after.push_back(earlier - first);
    }
    for (const std::vector<GraphStep>& body : step.bodies) {
      auto inner = nodesOf(state, context, body, 0);
      if (!inner) return std::nullopt;
      node.bodies.push_back(std::move(*inner));
    }
    if (const auto* condition = std::get_if<Condition>(&step.work)) {
      node.work = *condition;
    } else if (std::optional<Command> command = commandOf(state, context, step.work)) {
      node.work = std::move(*command);
    } else {
      return std::nullopt;
    }
  }
  return nodes;
}

CUresult runSteps(const StepRunner& runner, std::span<const GraphStep> steps) {
  for (const GraphStep& step : steps) {
    if (const CUresult status = std::visit(runner, step.work)) return status;
  }
  return CUDA_SUCCESS;
}

}  // namespace

void GraphLauncher::change(const std::function<void(GraphNodes&)>& edit) {
  if (nodes_) edit(*nodes_);
  steps_ = nullptr;
  dropReplicas();
  watched_ = nullptr;
  launchesInSteps_ = 0;
}

std::optional<Reason> GraphLauncher::obstacleTo(const Steps& steps, bool spreads) const {
  const char* why =
      steps.source ? steps.source->obstacle : "Twofold did not see its graph instantiated";
  if (!why && steps.source && steps.source->hasConditions) why = kHasConditions;
  if (isForDeviceLaunch_) why = "its graph is instantiated for launches from the device";
  if (spreads) why = "its graph spans several devices or contexts";
  return why ? std::optional(Reason{ReasonCode::Graph, why}) : std::nullopt;
}

// The launches of one graph follow each other, whatever their streams.
bool GraphLauncher::followLastLaunch(Interceptor& state, const StreamPlace& place) try {
  const std::shared_ptr<Stream> last = std::exchange(lastStream_, place.stream).lock();
  if (!last || last == place.stream) return true;
  if (const auto route = place.context->route.lock()) route->join(last);
  place.stream->queue().waitFor(last->queue());
  state.giveWay(place);
  return true;
} catch (const DriverError&) {
  return false;
}

CUresult GraphLauncher::launchWatched(Interceptor& state, const StreamPlace& place, CUstream stream,
                                      const std::function<CUresult()>& whole) {
  const std::shared_ptr<const Steps> steps = steps_;
  std::shared_ptr<WatchedGraph> watched = watched_;
  if (!watched) {
    watched = std::make_shared<WatchedGraph>(
        state, *place.context, steps->list,
        obstacleTo(*steps, spreadsOut(state, *place.context, steps->list)),
        !steps->source || steps->source->hidesKernels);
    if (steps == steps_) watched_ = watched;
  }
  const std::set<size_t> drawn = watched->draw(state, place);
  if (!followLastLaunch(state, place) || drawn.empty())
    return watched->runWhole(state, place, stream, whole);
  const HostClock::time_point start = HostClock::now();
  for (size_t index = 0; index < steps->list.size(); ++index) {
    const StepRunner runner{state.api, stream, false, drawn.contains(index)};
    if (const CUresult status = std::visit(runner, steps->list[index].work)) return status;
  }
  watched->charge(state, place, secondsSince(start));
  return CUDA_SUCCESS;
}

// Nothing if any of its kernels can be protected.
std::optional<CUresult> GraphLauncher::launchWhole(Interceptor& state, const StreamPlace& place,
                                                   const Steps& steps,
                                                   const std::function<CUresult()>& whole) {
  ContextEntry& context = *place.context;
  const Dispatcher& dispatcher = context.protector->dispatcher();
  const bool hidesKernels = !steps.source || steps.source->hidesKernels;
  const bool spreads = spreadsOut(state, context, steps.list);
  const std::optional<Reason> why = obstacleTo(steps, spreads);
  const Reason obstacle = why.value_or(Reason{ReasonCode::Graph});

  std::vector<std::pair<std::shared_ptr<ProgramKernel>, Reason>> listed;
  bool protectsAny = false;
  hasUnchangedKernel_ = false;
  for (const GraphStep& step : steps.list) {
    const auto* node = std::get_if<KernelNode>(&step.work);
    if (!node) continue;
    const std::shared_ptr<ProgramKernel> kernel = kernelIn(state, context, node->kernel)->code;
    std::optional<Reason> reason =
        why ? dispatcher.refusalOf(*kernel, obstacle) : refusalOf(context, *node, *kernel);
    const bool isOpen =
        reason && mayRunUnchanged(context, *kernel, reason) && state.routes.mayOpen(context);
    if (isOpen && why) reason = obstacle;
    hasUnchangedKernel_ |= isOpen && !why;
    protectsAny |= !reason || hasUnchangedKernel_;
    if (reason) listed.emplace_back(kernel, *reason);
  }
  // Without kernels, its copies still must not make all mirrors stale.
  if (protectsAny || (!why && listed.empty())) return std::nullopt;
  if (hidesKernels)
    listed.emplace_back(context.protector->createKernel("(graph)", obstacle), obstacle);
  std::vector<Journal::Tally> tallies;
  for (const auto& [kernel, reason] : listed) {
    dispatcher.admitUnprotected(kernel->name(), reason);
    tallies.push_back(kernel->unprotectedTally(reason));
  }
  CUresult status = CUDA_SUCCESS;
  const auto run = [&] {
    status = runUnprotected(state, place, launches_++, std::move(tallies), whole);
  };
  spreads || hidesKernels ? withAllMemoryInReach(state, run) : run();
  return status;
}

// Any kernel may set a condition, so none runs outside.
GraphLauncher::ConditionalPiece GraphLauncher::enclose(Interceptor& state, ContextEntry& context,
                                                       const UnchangedRoute& route,
                                                       const std::vector<GraphStep>& steps) try {
  const auto isInside = [](const GraphStep& step) {
    return std::holds_alternative<KernelNode>(step.work) ||
           std::holds_alternative<Condition>(step.work);
  };
  const auto begin = std::ranges::find_if(steps, isInside);
  const auto end = std::find_if(steps.rbegin(), steps.rend(), isInside).base();
  ConditionalPiece piece{static_cast<size_t>(begin - steps.begin()),
                         static_cast<size_t>(end - steps.begin())};
  auto nodes = nodesOf(state, context, {begin, end}, piece.begin);
  if (!nodes) return {};
  const CurrentContext current = context.device->enter();
  piece.launch = ConditionalGraph::asLaunch(
      std::make_shared<ConditionalGraph>(state.api, route.halves(), std::move(*nodes)),
      std::make_shared<UnchangedKernel>(
          context.protector->createKernel("(graph)", Reason{ReasonCode::Graph, kHasConditions}),
          std::vector<ByteRange>()));
  return piece;
} catch (const DriverError& error) {
  printDetail(formatted("a graph with conditional nodes runs whole: {}", error.what()));
  return {};
}

std::optional<CUresult> GraphLauncher::launchConditional(Interceptor& state,
                                                         const StreamPlace& place,
                                                         CUstream stream) {
  const std::shared_ptr<const Steps> steps = steps_;
  ContextEntry& context = *place.context;
  if (!steps->source || !steps->source->hasConditions || steps->source->obstacle ||
      isForDeviceLaunch_ || state.openCaptures != 0 || refusalByRegion() ||
      spreadsOut(state, context, steps->list)) {
    return std::nullopt;
  }
  const std::shared_ptr<UnchangedRoute> route = state.routes.open(place.context);
  if (!route) return std::nullopt;
  std::shared_ptr<const ConditionalPiece> piece = conditional_;
  if (!piece) {
    piece = std::make_shared<ConditionalPiece>(enclose(state, context, *route, steps->list));
    if (steps == steps_) conditional_ = piece;
  }
  if (!piece->launch || !followLastLaunch(state, place)) return std::nullopt;
  const KernelCommand& launch = *piece->launch;
  ProgramKernel& listed = *launch.kernel->code;
  context.protector->dispatcher().admitUnprotected(listed.name(), listed.whyUnchanged());
  const StepRunner runner{state.api, stream, true};
  CUresult status = runSteps(runner, std::span(steps->list).first(piece->begin));
  if (status != CUDA_SUCCESS) return status;
  try {
    route->launch(place.stream, launch);
  } catch (const Unprotectable& why) {
    withAllMemoryInReach(state, [&] {
      status = runUnprotected(state, place, launches_++, {listed.unprotectedTally(why.reason())},
                              [&] { return issue(state.api, launch, 0, stream); });
    });
  }
  return status != CUDA_SUCCESS ? status
                                : runSteps(runner, std::span(steps->list).subspan(piece->end));
}

std::vector<GraphLauncher::Piece> GraphLauncher::divide(Interceptor& state, ContextEntry& context,
                                                        UnchangedRoute& route,
                                                        const std::vector<GraphStep>& steps) {
  std::vector<Piece> pieces;
  for (size_t begin = 0; begin < steps.size(); begin = pieces.back().end) {
    std::vector<Command> commands;
    GraphReplicas::Order order;
    for (size_t index = begin; index < steps.size(); ++index) {
      std::optional<Command> command = commandOf(state, context, steps[index].work);
      if (!command || !route.accepts(*command)) break;
      commands.push_back(std::move(*command));
      order.emplace_back();
      for (const size_t earlier : steps[index].after) {
        if (earlier >= begin) order.back().push_back(earlier - begin);
      }
    }
    const size_t count = commands.size();
    pieces.push_back({begin, begin + std::max<size_t>(count, 1),
                      count > 1 ? route.replicate(std::move(commands), order) : nullptr});
  }
  return pieces;
}

CUresult GraphLauncher::launch(Interceptor& state, const StreamPlace& place, CUstream stream,
                               const std::function<CUresult()>& whole) {
  if (!steps_) {
    steps_ = std::make_shared<Steps>(nodes_ ? nodes_->steps() : std::vector<GraphStep>(), nodes_);
  }
  if (state.watch) return launchWatched(state, place, stream, whole);
  const std::shared_ptr<const Steps> steps = steps_;
  if (const std::optional<CUresult> status = launchConditional(state, place, stream))
    return *status;
  const std::shared_ptr<UnchangedRoute> route = place.context->route.lock();
  if (!route || piecesVersion_ != route->version() || refusalByRegion()) pieces_ = nullptr;
  if (!pieces_) {
    if (const std::optional<CUresult> status = launchWhole(state, place, *steps, whole))
      return *status;
  }
  std::shared_ptr<const std::vector<Piece>> pieces = pieces_;
  if (!pieces && route && hasUnchangedKernel_ && launchesInSteps_ >= kLaunchesBeforeReplicas) {
    piecesVersion_ = route->version();
    pieces =
        std::make_shared<std::vector<Piece>>(divide(state, *place.context, *route, steps->list));
    if (steps == steps_) pieces_ = pieces;
  }
  if (!pieces) {
    pieces = std::make_shared<std::vector<Piece>>(1, Piece{0, steps->list.size()});
    ++launchesInSteps_;
  }
  // If the context has failed, the driver says how.
  if (!followLastLaunch(state, place)) return whileUnlocked(whole);
  const StepRunner runner{state.api, stream, hasUnchangedKernel_};
  for (const Piece& piece : *pieces) {
    if (piece.replicas && route->launch(place.stream, *piece.replicas)) continue;
    if (const CUresult status =
            runSteps(runner, std::span(steps->list).subspan(piece.begin, piece.end - piece.begin)))
      return status;
  }
  return CUDA_SUCCESS;
}

}  // namespace twofold::cuda
