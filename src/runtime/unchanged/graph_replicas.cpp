#include "runtime/unchanged/graph_replicas.h"

namespace twofold::cuda {

// A node that is captured in a partition's stream stays in that partition.
void GraphReplicas::capture(const Order& order, size_t distance, CUstream stream) const {
  const Api& api = *api_;
  std::vector<CUgraphNode> nodes;
  for (const Command& command : *commands_) {
    std::vector<CUgraphNode> before;
    for (const size_t earlier : order.at(nodes.size())) before.push_back(nodes.at(earlier));
    api.check(api.cuStreamUpdateCaptureDependencies(stream, before.data(), nullptr, before.size(),
                                                    CU_STREAM_SET_CAPTURE_DEPENDENCIES),
              "cuStreamUpdateCaptureDependencies");
    api.check(issue(api, command, distance, stream), "capturing a replica");
    CUstreamCaptureStatus status{};
    const CUgraphNode* last = nullptr;
    size_t count = 0;
    api.check(api.cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last, nullptr, &count),
              "cuStreamGetCaptureInfo");
    if (count != 1) throw DriverError("a command did not become one node");
    nodes.push_back(*last);
  }
  // A capture ends only with all of its nodes behind its stream.
  api.check(api.cuStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                                  CU_STREAM_SET_CAPTURE_DEPENDENCIES),
            "cuStreamUpdateCaptureDependencies");
}

GraphReplicas::GraphReplicas(const Workspace& work, std::vector<Command> commands,
                             const Order& order)
    : api_(&work.api),
      commands_(std::make_shared<const std::vector<Command>>(std::move(commands))),
      version_(work.map.version()) {
  const Api& api = *api_;
  for (const Command& command : *commands_) {
    const auto* launch = std::get_if<KernelCommand>(&command);
    if (launch && !launch->kernel->isFamiliar) unfamiliar_.push_back(launch);
  }
  streams_ = {work.halves.createStream(0), work.halves.createStream(1)};
  const Sides sides{streams_[0].get(), streams_[1].get()};
  const Owned<CUevent> marker = work.device.createEvent(CU_EVENT_DISABLE_TIMING);
  const auto makeWait = [&](CUstream waiting, CUstream awaited) {
    api.check(api.cuEventRecord(marker.get(), awaited), "cuEventRecord");
    api.check(api.cuStreamWaitEvent(waiting, marker.get(), 0), "cuStreamWaitEvent");
  };
  api.check(api.cuStreamBeginCapture(sides[0], CU_STREAM_CAPTURE_MODE_RELAXED),
            "cuStreamBeginCapture");
  CUgraph captured = nullptr;
  try {
    makeWait(sides[1], sides[0]);
    capture(order, 0, sides[0]);
    capture(order, work.comparer.distance(), sides[1]);
    makeWait(sides[0], sides[1]);
  } catch (const DriverError&) {
    if (api.cuStreamEndCapture(sides[0], &captured) == CUDA_SUCCESS) api.cuGraphDestroy(captured);
    throw;
  }
  api.check(api.cuStreamEndCapture(sides[0], &captured), "cuStreamEndCapture");
  const Owned<CUgraph> graph(captured, api.cuGraphDestroy);
  CUgraphExec executable = nullptr;
  api.check(api.cuGraphInstantiateWithFlags(&executable, captured, 0), "cuGraphInstantiate");
  executable_ = {executable, api.cuGraphExecDestroy};
}

}  // namespace twofold::cuda
