#include "intercept/cuda/graph_steps.h"

#include <algorithm>

#include "intercept/cuda/launch.h"
#include "intercept/cuda/transfer.h"

namespace twofold::cuda {
namespace {

std::vector<CUgraphNode> inOrder(const Api& api, CUgraph graph) {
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

  std::map<CUgraphNode, size_t> waitingFor;
  std::map<CUgraphNode, std::vector<CUgraphNode>> followers;
  for (size_t edge = 0; edge < count; ++edge) {
    ++waitingFor[to[edge]];
    followers[from[edge]].push_back(to[edge]);
  }
  std::erase_if(nodes, [&](CUgraphNode node) { return waitingFor.contains(node); });
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (CUgraphNode follower : followers[nodes[index]]) {
      if (--waitingFor[follower] == 0) nodes.push_back(follower);
    }
  }
  return nodes;
}

bool needsItsAttributes(const Api& api, CUgraphNode node) {
  CUkernelNodeAttrValue cooperative{};
  CUkernelNodeAttrValue cluster{};
  api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
  api.cuGraphKernelNodeGetAttribute(node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster);
  return cooperative.cooperative != 0 || cluster.clusterDim.x != 0;
}

void addSteps(const Api& api, CUgraph graph, GraphSteps& list) {
  for (CUgraphNode node : inOrder(api, graph)) {
    const auto add = [&]<class Step>(CUresult (*get)(CUgraphNode, Step*)) {
      // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it
      Step step{};
      api.check(get(node, &step), "reading a graph's node");
      list.steps.emplace_back(step);
    };
    CUgraphNodeType type{};
    api.check(api.cuGraphNodeGetType(node, &type), "cuGraphNodeGetType");
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
      add(api.cuGraphKernelNodeGetParams);
      if (needsItsAttributes(api, node))
        list.obstacle = "its graph holds a cooperative or cluster launch";
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      add(api.cuGraphMemcpyNodeGetParams);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
      add(api.cuGraphMemsetNodeGetParams);
    } else if (type != CU_GRAPH_NODE_TYPE_EMPTY) {
      list.obstacle = "its graph holds more than kernels, copies and fills";
      list.hidesKernels |= type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
      CUgraph child = nullptr;
      if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
          api.cuGraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
        addSteps(api, child, list);
      }
    }
  }
}

CUfunction kernelOf(const CUDA_KERNEL_NODE_PARAMS& step) {
  return step.func ? step.func : reinterpret_cast<CUfunction>(step.kern);
}

CUresult runStep(const Api& api, const CUDA_KERNEL_NODE_PARAMS& step, CUstream stream) {
  return launch({kernelOf(step),
                 {step.gridDimX, step.gridDimY, step.gridDimZ},
                 {step.blockDimX, step.blockDimY, step.blockDimZ},
                 step.sharedMemBytes,
                 stream,
                 step.kernelParams,
                 step.extra},
                [&] {
                  return api.cuLaunchKernel(kernelOf(step), step.gridDimX, step.gridDimY,
                                            step.gridDimZ, step.blockDimX, step.blockDimY,
                                            step.blockDimZ, step.sharedMemBytes, stream,
                                            step.kernelParams, step.extra);
                });
}

CUresult runStep(const Api& api, const CUDA_MEMCPY3D& step, CUstream stream) {
  return runTransfer(transferOf(step), stream, [&] { return api.cuMemcpy3DAsync(&step, stream); });
}

CUresult runStep(const Api& api, const CUDA_MEMSET_NODE_PARAMS& step, CUstream stream) {
  const size_t width = step.width * step.elementSize;
  // A single row comes with any pitch.
  const size_t pitch = step.height == 1 ? width : step.pitch;
  const auto fill = [&]<class Value>(
                        CUresult (*set)(CUdeviceptr, size_t, Value, size_t, size_t, CUstream)) {
    return set(step.dst, pitch, static_cast<Value>(step.value), step.width, step.height, stream);
  };
  return runTransfer({{}, rowsAt(step.dst, pitch, width, step.height)}, stream, [&] {
    if (step.elementSize == 1) return fill(api.cuMemsetD2D8Async);
    return step.elementSize == 2 ? fill(api.cuMemsetD2D16Async) : fill(api.cuMemsetD2D32Async);
  });
}

}  // namespace

std::vector<CUfunction> GraphSteps::kernels() const {
  std::vector<CUfunction> all;
  for (const auto& step : steps) {
    if (const auto* kernel = std::get_if<CUDA_KERNEL_NODE_PARAMS>(&step))
      all.push_back(kernelOf(*kernel));
  }
  return all;
}

bool GraphSteps::leaves(Interceptor& state, const ContextEntry& context) const {
  const auto isForeign = [&](CUcontext other) {
    return other && other != context.device->context();
  };
  const auto isElsewhere = [&](CUdeviceptr address) {
    const MemoryEntry* entry = state.memory.holding(address);
    return entry && entry->device != context.device->handle();
  };
  return std::ranges::any_of(steps, [&](const auto& step) {
    if (const auto* fill = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&step))
      return isElsewhere(fill->dst);
    if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step)) {
      const Transfer transfer = transferOf(*copy);
      return isElsewhere(transfer.read.offset) || isElsewhere(transfer.written.offset);
    }
    const auto& kernel = std::get<CUDA_KERNEL_NODE_PARAMS>(step);
    const std::shared_ptr<ModuleEntry>& module = state.kernelFor(kernelOf(kernel)).module;
    // A module's function runs where it was loaded. Only a green context shares its modules.
    return isForeign(kernel.ctx ? kernel.ctx : module ? module->context : nullptr);
  });
}

CUresult GraphSteps::run(const Api& api, CUstream stream) const {
  for (const auto& step : steps) {
    const CUresult status =
        std::visit([&](const auto& one) { return runStep(api, one, stream); }, step);
    if (status != CUDA_SUCCESS) return status;
  }
  return CUDA_SUCCESS;
}

GraphSteps stepsOf(const Api& api, CUgraph graph) {
  GraphSteps list;
  CUgraph copy = nullptr;
  if (api.cuGraphClone(&copy, graph) == CUDA_SUCCESS) {
    list.graph = {copy, api.cuGraphDestroy};
  } else {
    list.obstacle =
        "its graph allocates memory, has conditional nodes, or can be changed by a kernel";
  }
  try {
    addSteps(api, list.graph ? copy : graph, list);
  } catch (const DriverError&) {
    list.obstacle = "the driver does not describe all of its graph";
    list.hidesKernels = true;
  }
  return list;
}

}  // namespace twofold::cuda
