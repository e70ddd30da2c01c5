#include "intercept/cuda/graph_memory.h"

#include "intercept/cuda/program_memory.h"

namespace twofold::cuda {
namespace {

struct GraphAllocation {
  size_t size = 0;
  /// Each graph that allocates or frees it holds this, through a user object.
  std::weak_ptr<const void> graphs;
  bool isFreedInGraph = false;
  /// The capture and the stream whose later allocations can have it again.
  std::optional<std::pair<uint64_t, CUstream>> spareFor;
};

// The interceptor's lock guards them.
struct Tables {
  std::map<CUdeviceptr, GraphAllocation> allocations;
  /// Of the empty nodes that stand for the driver's.
  std::map<CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS> nodes;
};

Tables& tables() {
  static auto* all = new Tables;
  return *all;
}

bool hold(const Api& api, CUgraph graph, GraphAllocation& allocation) {
  std::shared_ptr<const void> token = allocation.graphs.lock();
  if (!token) allocation.graphs = token = std::make_shared<bool>();
  auto share = std::make_unique<std::shared_ptr<const void>>(token);
  const auto letGo = [](void* data) {
    std::default_delete<std::shared_ptr<const void>>()(
        static_cast<std::shared_ptr<const void>*>(data));
  };
  CUuserObject object = nullptr;
  if (api.cuUserObjectCreate(&object, share.get(), letGo, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) !=
      CUDA_SUCCESS) {
    return false;
  }
  std::ignore = share.release();
  return api.cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) == CUDA_SUCCESS;
}

// Gives back what no graph has any more, and says how much is left.
size_t reclaim(Interceptor& state, ContextEntry& context) {
  std::vector<MemoryEntry> unused;
  size_t bytes = 0;
  std::erase_if(tables().allocations, [&](const auto& row) {
    const MemoryEntry* entry = state.memory.holding(row.first);
    const bool isUnused = row.second.graphs.expired() && row.second.isFreedInGraph;
    if (entry && isUnused) unused.push_back(*entry);
    if (entry && !isUnused) bytes += row.second.size;
    return !entry || isUnused;
  });
  for (MemoryEntry& entry : unused) {
    forget(state, entry);
    context.retire(std::move(entry), nullptr);
  }
  return bytes;
}

// The driver lets graphs share their memory, which this does not. So it takes only a small part of
// the device, and the driver gives the rest.
std::optional<CUdeviceptr> allocateFor(Interceptor& state, CUgraph graph, size_t size) try {
  constexpr size_t kPartOfDevice = 16;
  const std::shared_ptr<ContextEntry> context = state.currentContext();
  const RelaxedCapture relaxed(state.api);
  size_t free = 0;
  size_t total = 0;
  if (!context || size == 0 || !usesMirrors(context->protector->run()) || !state.memory.heap() ||
      state.api.cuMemGetInfo(&free, &total) != CUDA_SUCCESS || size > total ||
      reclaim(state, *context) + size > total / kPartOfDevice) {
    return std::nullopt;
  }
  const MemoryEntry entry = state.memory.allocate(nullptr, context->device->handle(), size);
  GraphAllocation allocation{size};
  if (!hold(state.api, graph, allocation)) {
    state.memory.forget(entry.address());
    return std::nullopt;
  }
  tables().allocations[entry.address()] = allocation;
  noteAdded(state, entry);
  return entry.address();
} catch (const DriverError&) {
  return std::nullopt;
}

GraphAllocation* freeIn(const Api& api, CUgraph graph, CUdeviceptr address) {
  const auto row = tables().allocations.find(address);
  if (row == tables().allocations.end()) return nullptr;
  row->second.isFreedInGraph = hold(api, graph, row->second);
  return &row->second;
}

struct Capture {
  Capture(const Api& api, CUstream stream) {
    CUstreamCaptureStatus status{};
    api.cuStreamGetCaptureInfo(stream, &status, &id, &graph, nullptr, nullptr, nullptr);
  }

  cuuint64_t id = 0;
  CUgraph graph = nullptr;
};

CUresult addAllocation(Next<PFN_cuGraphAddMemAllocNode_v11040> next, CUgraphNode* node,
                       CUgraph graph, const CUgraphNode* after, size_t count,
                       CUDA_MEM_ALLOC_NODE_PARAMS* wanted) {
  const Locked state;
  const std::shared_ptr<ContextEntry> context = state->currentContext();
  const bool isPlain = context && wanted && wanted->accessDescCount == 0 &&
                       wanted->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                       wanted->poolProps.location.id == context->device->handle();
  const std::optional<CUdeviceptr> address =
      isPlain && graph ? allocateFor(*state, graph, wanted->bytesize) : std::nullopt;
  if (!address) return next(node, graph, after, count, wanted);
  wanted->dptr = *address;
  const CUresult status = state->api.cuGraphAddEmptyNode(node, graph, after, count);
  if (status == CUDA_SUCCESS) tables().nodes[*node] = *wanted;
  return status;
}

CUresult addFree(Next<PFN_cuGraphAddMemFreeNode_v11040> next, CUgraphNode* node, CUgraph graph,
                 const CUgraphNode* after, size_t count, CUdeviceptr address) {
  const Locked state;
  if (!graph || !freeIn(state->api, graph, address))
    return next(node, graph, after, count, address);
  const CUresult status = state->api.cuGraphAddEmptyNode(node, graph, after, count);
  if (status == CUDA_SUCCESS) tables().nodes[*node].dptr = address;
  return status;
}

// The driver is asked first, since it may have given the handle to a node of its own since.
template <auto kAnswer>
constexpr auto kDescribeNode = [](auto next, CUgraphNode node, auto* out) {
  const CUresult status = next(node, out);
  const Locked state;
  const auto row = tables().nodes.find(node);
  if (status == CUDA_SUCCESS || !out || row == tables().nodes.end()) return status;
  *out = kAnswer(row->second);
  return CUDA_SUCCESS;
};

}  // namespace

std::optional<CUdeviceptr> allocateInCapture(Interceptor& state, CUstream stream, size_t size) {
  const Capture capture(state.api, stream);
  if (!capture.graph) return std::nullopt;
  for (auto& [address, spare] : tables().allocations) {
    if (spare.spareFor != std::pair<uint64_t, CUstream>(capture.id, stream) || spare.size < size ||
        spare.size / 2 > size)
      continue;
    spare.spareFor.reset();
    spare.isFreedInGraph = false;
    return address;
  }
  return allocateFor(state, capture.graph, size);
}

void freeInCapture(Interceptor& state, CUstream stream, CUdeviceptr address) {
  const Capture capture(state.api, stream);
  if (GraphAllocation* freed = capture.graph ? freeIn(state.api, capture.graph, address) : nullptr)
    freed->spareFor = {capture.id, stream};
}

bool belongsToGraph(CUdeviceptr address) {
  const auto row = tables().allocations.find(address);
  if (row == tables().allocations.end()) return false;
  if (!row->second.graphs.expired()) return true;
  tables().allocations.erase(row);
  return false;
}

void hookGraphMemory(Hooks& hooks) {
  hooks.on_cuGraphAddMemAllocNode = addAllocation;
  hooks.on_cuGraphAddMemFreeNode = addFree;
  hooks.on_cuGraphMemAllocNodeGetParams = kDescribeNode<[](const auto& given) { return given; }>;
  hooks.on_cuGraphMemFreeNodeGetParams =
      kDescribeNode<[](const auto& given) { return given.dptr; }>;
}

}  // namespace twofold::cuda
