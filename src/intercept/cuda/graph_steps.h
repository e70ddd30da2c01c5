// A graph as a list of ordinary operations, so that its kernels can be protected like any others.
#pragma once

#include <variant>

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {

struct GraphSteps {
  /// A copy of the graph, into which the steps point.
  Owned<CUgraph> graph;
  /// Each comes after those that it depends on.
  std::vector<std::variant<CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS>> steps;
  /// Why running the steps would not be the same as launching the graph, or null.
  const char* obstacle = nullptr;
  /// It has conditional nodes, whose kernels the driver does not show.
  bool hidesKernels = false;

  std::vector<CUfunction> kernels() const;
  /// Whether a node belongs to another context, or touches the memory of another device.
  bool leaves(Interceptor& state, const ContextEntry& context) const;
  CUresult run(const Api& api, CUstream stream) const;
};

GraphSteps stepsOf(const Api& api, CUgraph graph);

}  // namespace twofold::cuda
