#include "intercept/cuda/graph_steps.h"

#include <algorithm>

#include "intercept/cuda/graph_conditions.h"

namespace twofold::cuda {
namespace {

constexpr const char* kUndescribed = "the driver does not describe all of its graph";
constexpr const char* kChangeable = "its graph can be changed by a kernel";

struct OrderedNode {
  CUgraphNode handle;
  std::vector<size_t> after;
};

std::vector<OrderedNode> inOrder(const Api& api, CUgraph graph) {
  size_t count = 0;
  api.check(api.cuGraphGetNodes(graph, nullptr, &count), "cuGraphGetNodes");
  std::vector<CUgraphNode> nodes(count);
  if (count != 0) api.check(api.cuGraphGetNodes(graph, nodes.data(), &count), "cuGraphGetNodes");
  api.check(api.cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count), "cuGraphGetEdges");
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count != 0)
    api.check(api.cuGraphGetEdges(graph, from.data(), to.data(), kinds.data(), &count),
              "cuGraphGetEdges");

  std::map<CUgraphNode, size_t> edgesInto;
  std::map<CUgraphNode, std::vector<CUgraphNode>> followers;
  for (size_t edge = 0; edge < count; ++edge) {
    ++edgesInto[to[edge]];
    followers[from[edge]].push_back(to[edge]);
  }
  std::vector<OrderedNode> ordered;
  for (CUgraphNode node : nodes) {
    if (!edgesInto.contains(node)) ordered.push_back({node, {}});
  }
  std::map<CUgraphNode, std::vector<size_t>> placed;
  for (size_t index = 0; index < ordered.size(); ++index) {
    for (CUgraphNode follower : followers[ordered[index].handle]) {
      placed[follower].push_back(index);
      if (placed[follower].size() == edgesInto[follower])
        ordered.push_back({follower, placed[follower]});
    }
  }
  return ordered;
}

// Those that a launch needs in order to do the same, where they differ from none.
std::vector<CUlaunchAttribute> attributesOf(const Api& api, CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
    CUlaunchAttribute attribute{id};
    api.cuGraphKernelNodeGetAttribute(node, id, &attribute.value);
    // Each of them begins with a number.
    if (attribute.value.cooperative != 0) attributes.push_back(attribute);
  }
  return attributes;
}

bool canBeChangedByKernels(const Api& api, CUgraphNode node) {
  CUlaunchAttributeValue value{};
  api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value);
  return value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

template <class Value>
Value readNode(const Api& api, CUgraphNode node, CUresult (*get)(CUgraphNode, Value*)) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it
  Value value{};
  api.check(get(node, &value), "reading a graph's node");
  return value;
}

}  // namespace

KernelNode::KernelNode(const Api& api, const CUDA_KERNEL_NODE_PARAMS& given)
    : kernel(given.func ? given.func : reinterpret_cast<CUfunction>(given.kern)),
      shape(given),
      layout(Parameters::layoutOf(api, kernel)) {
  std::optional<Parameters> copy =
      Parameters::of(layout, given.extra ? nullptr : given.kernelParams, given.extra);
  if (!copy) throw DriverError("a node's parameters are not valid");
  parameters = std::move(*copy);
}

CUresult KernelNode::asCall(CUstream stream,
                            const std::function<CUresult(LaunchCall&)>& use) const {
  return passParameters(parameters, parameters.words, layout, [&](void** each, void** extra) {
    LaunchCall call{kernel,
                    {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                    {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                    shape.sharedMemBytes,
                    stream,
                    each,
                    extra};
    call.setAttributes(attributes);
    return use(call);
  });
}

void GraphNodes::readCondition(Interceptor& state, Node& node) {
  hidesKernels = hasConditions = true;
  const std::optional<DescribedCondition> described = describeCondition(node.handle);
  if (!described) throw DriverError("a condition is not known");
  node.work = described->condition;
  for (CUgraph body : described->bodies) node.children.push_back({.children = read(state, body)});
}

void GraphNodes::readWork(Interceptor& state, Node& node) {
  const Api& api = state.api;
  const auto get = [&](auto function) { return readNode(api, node.handle, function); };
  switch (get(api.cuGraphNodeGetType)) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      node.work.emplace<KernelNode>(api, get(api.cuGraphKernelNodeGetParams)).attributes =
          attributesOf(api, node.handle);
      if (canBeChangedByKernels(api, node.handle)) obstacle = kChangeable;
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY: node.work = get(api.cuGraphMemcpyNodeGetParams); break;
    case CU_GRAPH_NODE_TYPE_MEMSET: node.work = get(api.cuGraphMemsetNodeGetParams); break;
    case CU_GRAPH_NODE_TYPE_HOST: node.work = get(api.cuGraphHostNodeGetParams); break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      node.work = EventRecordNode{get(api.cuGraphEventRecordNodeGetEvent)};
      break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      node.work = EventWaitNode{get(api.cuGraphEventWaitNodeGetEvent)};
      break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
      node.children = read(state, get(api.cuGraphChildGraphNodeGetGraph));
      break;
    case CU_GRAPH_NODE_TYPE_EMPTY: break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      const CUDA_MEM_ALLOC_NODE_PARAMS allocation = get(api.cuGraphMemAllocNodeGetParams);
      state.memory.noteOutside({allocation.dptr, allocation.bytesize});
      [[fallthrough]];
    }
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      obstacle = "its graph allocates more memory than Twofold keeps for graphs";
      break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: readCondition(state, node); break;
    default: obstacle = "its graph waits for or signals values in memory, or semaphores";
  }
}

std::vector<GraphNodes::Node> GraphNodes::read(Interceptor& state, CUgraph graph) {
  std::vector<Node> nodes;
  for (OrderedNode& ordered : inOrder(state.api, graph))
    readWork(state,
             nodes.emplace_back(Node{.handle = ordered.handle, .after = std::move(ordered.after)}));
  return nodes;
}

GraphNodes::GraphNodes(Interceptor& state, CUgraph graph) {
  const Api& api = state.api;
  try {
    nodes_ = read(state, graph);
  } catch (const DriverError&) {
    obstacle = kUndescribed;
    hidesKernels = true;
  }
  // The driver clones no graph with conditions.
  if (CUgraph copy = nullptr; api.cuGraphClone(&copy, graph) == CUDA_SUCCESS) {
    copies.emplace_back(copy, api.cuGraphDestroy);
  } else if (!hasConditions && !obstacle) {
    obstacle = kChangeable;
  }
}

// The driver pairs the nodes of an update by the order of their edges, as inOrder lists them.
bool GraphNodes::inherit(std::vector<Node>& newer, const std::vector<Node>& older) {
  if (newer.size() != older.size()) return false;
  for (size_t index = 0; index < newer.size(); ++index) {
    Node& node = newer[index];
    const Node& old = older[index];
    if (node.work.index() != old.work.index() || node.after != old.after ||
        !inherit(node.children, old.children)) {
      return false;
    }
    node.handle = old.handle;
    node.isEnabled = old.isEnabled;
  }
  return true;
}

void GraphNodes::update(GraphNodes newer) {
  if (!inherit(newer.nodes_, nodes_) && !newer.obstacle) newer.obstacle = kUndescribed;
  // Whether a node is disabled outlasts an update.
  if (obstacle == kUndescribed) newer.obstacle = obstacle;
  *this = std::move(newer);
}

GraphNodes::Node* GraphNodes::find(std::vector<Node>& nodes, CUgraphNode handle) {
  for (Node& node : nodes) {
    if (node.handle == handle) return &node;
    if (Node* inner = find(node.children, handle)) return inner;
  }
  return nullptr;
}

GraphNodes::Node* GraphNodes::findOrGiveUp(CUgraphNode handle) {
  Node* node = find(nodes_, handle);
  if (!node) obstacle = kUndescribed;
  return node;
}

void GraphNodes::change(CUgraphNode node, const std::function<NodeWork()>& work) try {
  Node* changed = findOrGiveUp(node);
  if (!changed) return;
  NodeWork newer = work();
  if (newer.index() != changed->work.index() || newer.index() == 0) obstacle = kUndescribed;
  auto* kernel = std::get_if<KernelNode>(&newer);
  if (const auto* old = std::get_if<KernelNode>(&changed->work); old && kernel)
    kernel->attributes = old->attributes;
  changed->work = std::move(newer);
} catch (const DriverError&) {
  obstacle = kUndescribed;
}

void GraphNodes::changeChild(CUgraphNode node, const GraphNodes& child) {
  Node* changed = findOrGiveUp(node);
  if (!changed) return;
  std::vector<Node> newer = child.nodes_;
  if (!inherit(newer, changed->children)) obstacle = kUndescribed;
  if (child.obstacle) obstacle = child.obstacle;
  changed->children = std::move(newer);
  changed->copies = child.copies;
}

void GraphNodes::enable(CUgraphNode node, bool isEnabled) {
  if (Node* changed = findOrGiveUp(node)) changed->isEnabled = isEnabled;
}

// Gives the steps that whatever comes next must follow.
std::vector<size_t> GraphNodes::flatten(const std::vector<Node>& nodes,
                                        const std::vector<size_t>& before,
                                        std::vector<GraphStep>& steps) {
  std::vector<std::vector<size_t>> ends;
  std::set<size_t> last;
  const auto endsOf = [&](const auto& indices) {
    std::set<size_t> all;
    for (const size_t index : indices) all.insert(ends[index].begin(), ends[index].end());
    return indices.empty() ? before : std::vector(all.begin(), all.end());
  };
  for (const Node& node : nodes) {
    std::vector<size_t> after = endsOf(node.after);
    std::vector<std::vector<GraphStep>> bodies;
    if (std::holds_alternative<Condition>(node.work)) {
      for (const Node& body : node.children) flatten(body.children, {}, bodies.emplace_back());
    } else {
      after = flatten(node.children, after, steps);
    }
    if (node.isEnabled && node.work.index() != 0)
      steps.push_back({node.work, std::exchange(after, {steps.size()}), std::move(bodies)});
    for (const size_t earlier : node.after) last.erase(earlier);
    last.insert(ends.size());
    ends.push_back(std::move(after));
  }
  return endsOf(last);
}

std::vector<GraphStep> GraphNodes::steps() const {
  std::vector<GraphStep> steps;
  flatten(nodes_, {}, steps);
  return steps;
}

}  // namespace twofold::cuda
