#include "cuda/fake_driver/driver.h"

using namespace fake;

struct CUuserObject_st {
  std::shared_ptr<void> reference;
};

namespace {

auto& userObjects() {
  static auto* const instance = new Handles<CUuserObject_st, CUDA_ERROR_INVALID_VALUE>;
  return *instance;
}

CUgraphNode copyOf(CUgraphNode original, CUgraph clone) {
  const auto found =
      std::ranges::find(driver().graphs[clone].nodes, original, &CUgraphNode_st::original);
  require(found != clone->nodes.end());
  return *found;
}

CUgraph cloneOf(CUgraph graph) {
  const std::vector<CUgraphNode>& nodes = driver().graphs[graph].nodes;
  CUgraph clone = driver().graphs.create();
  for (CUgraphNode node : nodes) {
    std::vector<CUgraphNode> dependencies = node->dependencies;
    for (CUgraphNode& dependency : dependencies) dependency = copyOf(dependency, clone);
    CUgraphNode copy = addNode(clone, node->work, dependencies);
    copy->original = node;
    if (auto* conditional = std::get_if<ConditionalWork>(&copy->work)) {
      for (CUgraph& body : conditional->bodies) body = cloneOf(body);
    }
  }
  clone->conditions = graph->conditions;
  clone->userObjects = graph->userObjects;
  return clone;
}

/// An executable graph is a clone.
CUgraph graphOf(CUgraphExec executable) {
  return &driver().graphs[reinterpret_cast<CUgraph>(executable)];
}

template <class Parameters>
Parameters& workOf(CUgraphNode node) {
  return at(std::get_if<Parameters>(&driver().nodes[node].work));
}

void add(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
         const Work& work) {
  require(after != nullptr || count == 0);
  at(node) = addNode(&driver().graphs[graph], work, {after, after + count});
}

/// Without an array, only counts.
void list(const std::vector<CUgraphNode>& nodes, CUgraphNode* out, size_t* count,
          CUgraphEdgeData* edges = nullptr) {
  for (size_t index = 0; out != nullptr && index < at(count); ++index) {
    out[index] = index < nodes.size() ? nodes[index] : nullptr;
    if (edges != nullptr) edges[index] = {};
  }
  at(count) = out == nullptr ? nodes.size() : std::min(nodes.size(), *count);
}

}  // namespace

CUgraphNode fake::addNode(CUgraph graph, const Work& work, std::vector<CUgraphNode> dependencies) {
  for (CUgraphNode dependency : dependencies) require(driver().nodes[dependency].graph == graph);
  const auto* child = std::get_if<CUgraph>(&work);
  return graph->nodes.emplace_back(driver().nodes.create(
      graph, child != nullptr ? Work(cloneOf(*child)) : work, std::move(dependencies)));
}

void fake::destroyGraph(CUgraph graph) {
  for (CUgraphNode node : driver().graphs[graph].nodes) {
    if (const auto* child = std::get_if<CUgraph>(&node->work)) destroyGraph(*child);
    if (const auto* conditional = std::get_if<ConditionalWork>(&node->work)) {
      for (CUgraph body : conditional->bodies) destroyGraph(body);
    }
    driver().nodes.destroy(node);
  }
  driver().graphs.destroy(graph);
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return call([&] {
    require(flags == 0);
    at(graph) = driver().graphs.create();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&] { destroyGraph(graph); });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
  return call([&] {
    require(driver().graphs[graph].conditions.empty(), CUDA_ERROR_NOT_SUPPORTED);
    at(clone) = cloneOf(graph);
  });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph clone) {
  return call([&] { at(node) = copyOf(original, clone); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* what) {
  return call([&] { add(node, graph, after, count, KernelWork(at(what), &currentContext())); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_MEMCPY3D* what, CUcontext) {
  return call([&] { add(node, graph, after, count, at(what)); });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS* what, CUcontext) {
  return call([&] {
    require(at(what).elementSize == 1 || what->elementSize == 2 || what->elementSize == 4);
    add(node, graph, after, count, *what);
  });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                            size_t count, const CUDA_HOST_NODE_PARAMS* what) {
  return call([&] { add(node, graph, after, count, at(what)); });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                  size_t count, CUgraph child) {
  return call([&] { add(node, graph, after, count, child); });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                             size_t count) {
  return call([&] { add(node, graph, after, count, std::monostate()); });
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext,
                                        unsigned defaultValue, unsigned flags) {
  return call([&] {
    while (driver().graphs[graph].parent != nullptr) graph = graph->parent;
    graph->conditions.push_back(flags == CU_GRAPH_COND_ASSIGN_DEFAULT ? defaultValue : 0);
    at(handle) = graph->conditions.size();
  });
}

// Only conditional nodes are supported.
CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                        const CUgraphEdgeData*, size_t count, CUgraphNodeParams* what) {
  return call([&] {
    require(at(what).type == CU_GRAPH_NODE_TYPE_CONDITIONAL, CUDA_ERROR_NOT_SUPPORTED);
    ConditionalWork work{what->conditional.handle, what->conditional.type};
    while (work.bodies.size() < what->conditional.size)
      work.bodies.emplace_back(driver().graphs.create())->parent = graph;
    add(node, graph, after, count, work);
    what->conditional.phGraph_out = workOf<ConditionalWork>(*node).bodies.data();
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return call([&] { list(driver().graphs[graph].nodes, nodes, count); });
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return call([&] {
    std::vector<CUgraphNode> roots = driver().graphs[graph].nodes;
    std::erase_if(roots, [](CUgraphNode node) { return !node->dependencies.empty(); });
    list(roots, nodes, count);
  });
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edges,
                         size_t* count) {
  return call([&] {
    std::vector<CUgraphNode> starts;
    std::vector<CUgraphNode> ends;
    for (CUgraphNode node : driver().graphs[graph].nodes) {
      starts.insert(starts.end(), node->dependencies.begin(), node->dependencies.end());
      ends.resize(starts.size(), node);
    }
    list(starts, from, count, edges);
    list(ends, to, count);
  });
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* dependencies,
                                    CUgraphEdgeData* edges, size_t* count) {
  return call([&] { list(driver().nodes[node].dependencies, dependencies, count, edges); });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return call([&] {
    const Work& work = driver().nodes[node].work;
    at(type) = std::holds_alternative<ConditionalWork>(work)
                   ? CU_GRAPH_NODE_TYPE_CONDITIONAL
                   : static_cast<CUgraphNodeType>(work.index());
  });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* what) {
  return call([&] { at(what) = workOf<KernelWork>(node).node; });
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* what) {
  return call([&] { workOf<KernelWork>(node) = KernelWork(at(what), &currentContext()); });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue* value) {
  return call([&] {
    const KernelWork& work = workOf<KernelWork>(node);
    at(value) = {};
    if (attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) value->cooperative = work.cooperative ? 1 : 0;
    if (attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && work.cluster) {
      value->clusterDim = {(*work.cluster)[0], (*work.cluster)[1], (*work.cluster)[2]};
    }
  });
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* what) {
  return call([&] { at(what) = workOf<CUDA_MEMCPY3D>(node); });
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* what) {
  return call([&] { at(what) = workOf<CUDA_MEMSET_NODE_PARAMS>(node); });
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* what) {
  return call([&] { at(what) = workOf<CUDA_HOST_NODE_PARAMS>(node); });
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return call([&] { at(graph) = workOf<CUgraph>(node); });
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return call([&] { at(executable) = reinterpret_cast<CUgraphExec>(cloneOf(graph)); });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  if (parameters == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = cuGraphInstantiate(executable, graph, parameters->flags);
  parameters->hErrNode_out = nullptr;
  parameters->result_out =
      result == CUDA_SUCCESS ? CUDA_GRAPH_INSTANTIATE_SUCCESS : CUDA_GRAPH_INSTANTIATE_ERROR;
  return result;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* what) {
  return call([&] {
    workOf<KernelWork>(copyOf(node, graphOf(executable))) = KernelWork(at(what), &currentContext());
  });
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph,
                           CUgraphExecUpdateResultInfo* info) {
  return call([&] {
    const std::vector<CUgraphNode>& nodes = graphOf(executable)->nodes;
    const auto isAlike = [](CUgraphNode old, CUgraphNode fresh) {
      return old->work.index() == fresh->work.index() &&
             !std::holds_alternative<CUgraph>(old->work) &&
             !std::holds_alternative<ConditionalWork>(old->work) &&
             old->dependencies.size() == fresh->dependencies.size();
    };
    at(info) = {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    require(std::ranges::equal(nodes, driver().graphs[graph].nodes, isAlike),
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t index = 0; index < nodes.size(); ++index)
      nodes[index]->work = graph->nodes[index]->work;
    info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  });
}

// An update leaves this as it is.
CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  return call([&] { copyOf(node, graphOf(executable))->enabled = enabled != 0; });
}

// Only an object whose one reference moves to a graph is supported.
CUresult cuUserObjectCreate(CUuserObject* object, void* data, CUhostFn destroy, unsigned references,
                            unsigned) {
  return call([&] {
    require(references == 1, CUDA_ERROR_NOT_SUPPORTED);
    at(object) = userObjects().create(std::shared_ptr<void>(data, &at(destroy)));
  });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
  return call([&] {
    require(count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, CUDA_ERROR_NOT_SUPPORTED);
    driver().graphs[graph].userObjects.push_back(userObjects()[object].reference);
    userObjects().destroy(object);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call([&] { submit(stream, graphOf(executable)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call([&] { destroyGraph(graphOf(executable)); });
}
