// A graph as a list of ordinary operations, so that its kernels can be protected like any others.
#pragma once

#include <variant>

#include "intercept/cuda/launch.h"
#include "runtime/unchanged/conditional_graph.h"

namespace twofold::cuda {

/// Owns its parameters.
struct KernelNode {
  /// Throws DriverError if the parameters are not valid.
  KernelNode(const Api& api, const CUDA_KERNEL_NODE_PARAMS& given);

  /// Calls `use` with a launch that is valid until that returns.
  CUresult asCall(CUstream stream, const std::function<CUresult(LaunchCall&)>& use) const;

  CUfunction kernel;
  CUDA_KERNEL_NODE_PARAMS shape;
  std::vector<ByteRange> layout;
  Parameters parameters;
  std::vector<CUlaunchAttribute> attributes;
};

struct EventRecordNode {
  CUevent event = nullptr;
};
struct EventWaitNode {
  CUevent event = nullptr;
};

using NodeWork = std::variant<std::monostate, KernelNode, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
                              CUDA_HOST_NODE_PARAMS, EventRecordNode, EventWaitNode, Condition>;

struct GraphStep {
  NodeWork work;
  /// The earlier steps that it follows.
  std::vector<size_t> after;
  /// Of a condition.
  std::vector<std::vector<GraphStep>> bodies;
};

/// What an executable graph does, through all of the program's changes to it.
class GraphNodes {
 public:
  GraphNodes(Interceptor& state, CUgraph graph);

  // For what the driver has accepted.
  void update(GraphNodes newer);
  void change(CUgraphNode node, const std::function<NodeWork()>& work);
  void changeChild(CUgraphNode node, const GraphNodes& child);
  void enable(CUgraphNode node, bool isEnabled);

  /// Each comes after those that it follows. Disabled and empty nodes are left out.
  std::vector<GraphStep> steps() const;

  /// Copies of the graphs, which keep their user objects alive.
  std::vector<Owned<CUgraph>> copies;
  /// Why running the steps would not be the same as launching the graph, or null.
  const char* obstacle = nullptr;
  /// Some of its kernels are no steps, or run only if the device decides so.
  bool hidesKernels = false;
  bool hasConditions = false;

 private:
  struct Node {
    /// As the program names it, which an update does not change.
    CUgraphNode handle = nullptr;
    NodeWork work;
    /// A condition has one for each body.
    std::vector<Node> children;
    std::vector<size_t> after;
    bool isEnabled = true;
    /// Of a child graph that was set in place.
    std::vector<Owned<CUgraph>> copies;
  };

  std::vector<Node> read(Interceptor& state, CUgraph graph);
  void readCondition(Interceptor& state, Node& node);
  void readWork(Interceptor& state, Node& node);
  Node* find(std::vector<Node>& nodes, CUgraphNode handle);
  Node* findOrGiveUp(CUgraphNode handle);
  static bool inherit(std::vector<Node>& newer, const std::vector<Node>& older);
  static std::vector<size_t> flatten(const std::vector<Node>& nodes,
                                     const std::vector<size_t>& before,
                                     std::vector<GraphStep>& steps);

  std::vector<Node> nodes_;
};

}  // namespace twofold::cuda
