#include "intercept/cuda/graph_conditions.h"

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {
namespace {

// The driver gives the addresses of destroyed graphs and nodes out again, which replaces their
// rows.
struct Tables {
  /// Those that no node has taken yet. Each is unique only within its outermost graph.
  std::map<std::pair<CUgraph, CUgraphConditionalHandle>, Condition> handles;
  std::map<CUgraphNode, DescribedCondition> nodes;
  /// For each body, the graph that holds its node.
  std::map<CUgraph, CUgraph> parents;
};

Tables& tables() {
  static auto* all = new Tables;
  return *all;
}

// A handle may have been created for any graph around its node.
std::optional<Condition> takeCondition(CUgraph graph, CUgraphConditionalHandle handle) {
  Tables& all = tables();
  for (size_t depth = 0; depth <= all.parents.size(); ++depth) {
    if (const auto row = all.handles.extract({graph, handle})) return row.mapped();
    const auto parent = all.parents.find(graph);
    if (parent == all.parents.end()) break;
    graph = parent->second;
  }
  return std::nullopt;
}

constexpr auto kAddNode = [](auto next, CUgraphNode* node, CUgraph graph, auto... rest) {
  const CUresult status = next(node, graph, rest...);
  const CUgraphNodeParams* given = std::get<CUgraphNodeParams*>(std::tuple(rest...));
  if (status != CUDA_SUCCESS || given->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return status;
  const CUDA_CONDITIONAL_NODE_PARAMS& added = given->conditional;
  const std::vector<CUgraph> bodies(added.phGraph_out, added.phGraph_out + added.size);
  const Locked state;
  for (CUgraph body : bodies) tables().parents[body] = graph;
  tables().nodes.erase(*node);
  if (std::optional<Condition> condition = takeCondition(graph, added.handle)) {
    condition->type = added.type;
    tables().nodes[*node] = {*condition, bodies};
  }
  return status;
};

}  // namespace

std::optional<DescribedCondition> describeCondition(CUgraphNode node) {
  const auto row = tables().nodes.find(node);
  return row != tables().nodes.end() ? std::optional(row->second) : std::nullopt;
}

void hookGraphConditions(Hooks& hooks) {
  hooks.on_cuGraphAddNode = kAddNode;
  hooks.on_cuGraphAddNode_v2 = kAddNode;
  hooks.on_cuGraphAddNode_v3 = kAddNode;
  hooks.on_cuGraphConditionalHandleCreate = [](auto next, CUgraphConditionalHandle* handle,
                                               CUgraph graph, CUcontext context,
                                               unsigned defaultValue, unsigned flags) {
    const CUresult status = next(handle, graph, context, defaultValue, flags);
    if (const Locked state; status == CUDA_SUCCESS)
      tables().handles[{graph, *handle}] = {*handle, defaultValue, flags};
    return status;
  };
}

}  // namespace twofold::cuda
