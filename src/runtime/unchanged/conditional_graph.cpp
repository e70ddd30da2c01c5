#include "runtime/unchanged/conditional_graph.h"

#include <algorithm>

#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {
namespace {

using Node = ConditionalGraph::Node;

template <class Kind>
void forEach(std::vector<Node>& nodes, const std::function<void(Kind&)>& visit) {
  for (Node& node : nodes) {
    if (auto* work = std::get_if<Kind>(&node.work)) visit(*work);
    for (std::vector<Node>& body : node.bodies) forEach(body, visit);
  }
}

CUcontext contextOf(const Api& api, CUstream stream) {
  CUcontext context = nullptr;
  api.check(api.cuStreamGetCtx(stream, &context), "cuStreamGetCtx");
  return context;
}

// A node that is captured in a partition's stream stays in that partition.
struct Builder {
  // The driver numbers a graph's handles as they are created. With the program's numbers, its
  // kernels find the replica's conditions wherever they keep them.
  void createHandles(std::vector<Node>& nodes, CUgraph graph) const {
    std::multimap<CUgraphConditionalHandle, Condition> conditions;
    forEach<Condition>(nodes, [&](Condition& one) { conditions.emplace(one.handle, one); });
    for (const auto& [wanted, condition] : conditions) {
      CUgraphConditionalHandle handle = 0;
      api.check(api.cuGraphConditionalHandleCreate(&handle, graph, context, condition.defaultValue,
                                                   condition.flags),
                "cuGraphConditionalHandleCreate");
      if (handle != wanted) throw DriverError("a copy of its conditions gets other handles");
    }
  }

  CUgraphNode capture(const Command& command, CUgraph graph,
                      const std::vector<CUgraphNode>& before) const {
    api.check(api.cuStreamBeginCaptureToGraph(stream, graph, before.data(), nullptr, before.size(),
                                              CU_STREAM_CAPTURE_MODE_RELAXED),
              "cuStreamBeginCaptureToGraph");
    const CUresult status = issue(api, command, distance, stream);
    CUstreamCaptureStatus state{};
    const CUgraphNode* last = nullptr;
    size_t count = 0;
    api.cuStreamGetCaptureInfo(stream, &state, nullptr, nullptr, &last, nullptr, &count);
    CUgraphNode node = count == 1 ? *last : nullptr;
    api.check(api.cuStreamEndCapture(stream, &graph), "cuStreamEndCapture");
    api.check(status, "capturing a replica");
    if (!node) throw DriverError("a command did not become one node");
    return node;
  }

  void add(const std::vector<Node>& nodes, CUgraph graph) const {
    std::vector<CUgraphNode> added;
    for (const Node& node : nodes) {
      std::vector<CUgraphNode> before(node.after.size());
      std::ranges::transform(node.after, before.begin(), [&](size_t at) { return added.at(at); });
      if (const auto* command = std::get_if<Command>(&node.work)) {
        added.push_back(capture(*command, graph, before));
        continue;
      }
      const auto& condition = std::get<Condition>(node.work);
      CUgraphNodeParams described{CU_GRAPH_NODE_TYPE_CONDITIONAL};
      described.conditional = {condition.handle, condition.type,
                               static_cast<unsigned>(node.bodies.size()), nullptr, context};
      api.check(api.cuGraphAddNode(&added.emplace_back(), graph, before.data(), nullptr,
                                   before.size(), &described),
                "cuGraphAddNode");
      for (size_t body = 0; body < node.bodies.size(); ++body)
        add(node.bodies[body], described.conditional.phGraph_out[body]);
    }
  }

  const Api& api;
  size_t distance;
  CUstream stream;
  CUcontext context;
};

void addAddresses(const Command& command, std::set<uint64_t>& addresses) {
  const auto addBox = [&](const Box& box) {
    if (box.span().size != 0) addresses.insert({box.address, box.span().end() - 1});
  };
  if (const auto* fill = std::get_if<FillCommand>(&command)) return addBox(fill->to);
  if (const auto* copy = std::get_if<CopyCommand>(&command)) {
    addBox(copy->from);
    return addBox(copy->to);
  }
  const auto& launch = std::get<KernelCommand>(command);
  for (size_t index = 0; index < launch.shadowWords.size(); ++index) {
    const uint64_t word = launch.parameters.words[index];
    if (word != launch.shadowWords[index]) addresses.insert(word);
  }
  for (const ByteRange& variable : launch.variables) addresses.insert(variable.offset);
}

}  // namespace

ConditionalGraph::ConditionalGraph(const Api& api, const Halves& halves, std::vector<Node> nodes)
    : api_(&api), halves_(&halves), nodes_(std::move(nodes)) {
  // This one runs if the replicas cannot.
  executableFor(0, contextOf(api, CU_STREAM_LEGACY));
}

KernelCommand ConditionalGraph::asLaunch(const std::shared_ptr<ConditionalGraph>& graph,
                                         const std::shared_ptr<UnchangedKernel>& kernel) {
  // It counts as a grid with the blocks of all its kernels, so that a campaign weighs it by them.
  size_t blocks = 1;
  size_t threads = 1;
  kernel->mayRace = false;
  forEach<Command>(graph->nodes_, [&](Command& command) {
    const auto* launch = std::get_if<KernelCommand>(&command);
    if (!launch) return;
    const CUlaunchConfig& shape = launch->shape;
    blocks = std::min<size_t>(blocks + launch->blocks(), INT32_MAX);
    threads = std::max(threads, size_t{shape.blockDimX} * shape.blockDimY * shape.blockDimZ);
    if (launch->kernel->whyOnce) kernel->whyOnce = launch->kernel->whyOnce;
    kernel->mayRace |= launch->kernel->mayRace;
    kernel->hasClusters |= launch->needsSeveralUnits();
    kernel->traits.dependsOnOrder |= launch->kernel->mayTurnNondeterministic();
    for (const ByteRange& variable : launch->kernel->variables) {
      if (std::ranges::count(kernel->variables, variable) == 0)
        kernel->variables.push_back(variable);
    }
  });
  return {.kernel = kernel,
          .shape = {static_cast<unsigned>(blocks), 1, 1, static_cast<unsigned>(threads), 1, 1},
          .graph = graph};
}

std::vector<uint64_t> ConditionalGraph::moveAddresses(uint64_t version,
                                                      const std::function<void(Command&)>& move) {
  const std::scoped_lock lock(mutex_);
  if (version == version_) return addresses_;
  std::erase_if(executables_, [](const auto& row) { return row.first.first != 0; });
  std::set<uint64_t> addresses;
  forEach<Command>(nodes_, [&](Command& command) {
    move(command);
    addAddresses(command, addresses);
  });
  version_ = version;
  addresses_.assign(addresses.begin(), addresses.end());
  return addresses_;
}

Owned<CUstream> ConditionalGraph::streamLike(CUcontext context) const {
  for (size_t side = 0; side < 2; ++side) {
    if (contextOf(*api_, halves_->sides().at(side)) == context) return halves_->createStream(side);
  }
  const CurrentContext current(*api_, context);
  CUstream stream = nullptr;
  api_->check(api_->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  return {stream, api_->cuStreamDestroy};
}

const ConditionalGraph::Executable& ConditionalGraph::executableFor(size_t distance,
                                                                    CUcontext context) {
  if (const auto known = executables_.find({distance, context}); known != executables_.end())
    return known->second;
  const Api& api = *api_;
  const Owned<CUstream> stream = streamLike(context);
  CUgraph created = nullptr;
  api.check(api.cuGraphCreate(&created, 0), "cuGraphCreate");
  const Owned<CUgraph> graph(created, api.cuGraphDestroy);
  const Builder builder{api, distance, stream.get(), context};
  builder.createHandles(nodes_, created);
  builder.add(nodes_, created);
  CUgraphExec executable = nullptr;
  api.check(api.cuGraphInstantiateWithFlags(&executable, created, 0), "cuGraphInstantiate");
  return executables_[{distance, context}] = {stream, {executable, api.cuGraphExecDestroy}};
}

CUresult ConditionalGraph::launch(size_t distance, CUstream stream) try {
  const std::scoped_lock lock(mutex_);
  return api_->cuGraphLaunch(executableFor(distance, contextOf(*api_, stream)).graph.get(), stream);
} catch (const DriverError&) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace twofold::cuda
