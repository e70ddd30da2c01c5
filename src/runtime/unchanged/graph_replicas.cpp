#include "runtime/unchanged/graph_replicas.h"

namespace twofold::cuda {

namespace {

using Nodes = std::vector<CUgraphNode>;

// Less stays in the cache until the other replica comes.
constexpr size_t kBytesWorthWaiting = size_t{32} << 20;

void continueAfter(const Api& api, Nodes nodes, CUstream stream) {
  api.check(api.cuStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(),
                                                  CU_STREAM_SET_CAPTURE_DEPENDENCIES),
            "cuStreamUpdateCaptureDependencies");
}

// A node that is captured in a partition's stream stays in that partition.
CUgraphNode captureNode(const Api& api, const Command& command, size_t distance, CUstream stream) {
  api.check(issue(api, command, distance, stream), "capturing a replica");
  CUstreamCaptureStatus status{};
  const CUgraphNode* last = nullptr;
  size_t count = 0;
  api.check(api.cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last, nullptr, &count),
            "cuStreamGetCaptureInfo");
  if (count != 1) throw DriverError("a command did not become one node");
  return *last;
}

}  // namespace

void GraphReplicas::capture(const Workspace& work, const Order& order, const Sides& sides) const {
  std::array<Nodes, 2> nodes;
  for (const Command& command : *commands_) {
    const auto* launch = std::get_if<KernelCommand>(&command);
    const bool keepsPace =
        launch && work.map.sharedBytesOf(launch->parameters) >= kBytesWorthWaiting;
    for (size_t side = 0; side < 2; ++side) {
      Nodes before;
      for (const size_t earlier : order.at(nodes.at(side).size())) {
        before.push_back(nodes.at(side).at(earlier));
        if (keepsPace) before.push_back(nodes.at(1 - side).at(earlier));
      }
      continueAfter(*api_, std::move(before), sides.at(side));
      nodes.at(side).push_back(
          captureNode(*api_, command, side * work.comparer.distance(), sides.at(side)));
    }
  }
  // A capture ends only with all of its nodes behind its stream.
  for (size_t side = 0; side < 2; ++side) continueAfter(*api_, nodes.at(side), sides.at(side));
}

GraphReplicas::GraphReplicas(const Workspace& work, std::vector<Command> commands,
                             const Order& order)
    : api_(&work.api),
      commands_(std::make_shared<const std::vector<Command>>(std::move(commands))),
      version_(work.map.version()) {
  const Api& api = *api_;
  for (const Command& command : *commands_) {
    const auto* launch = std::get_if<KernelCommand>(&command);
    mayRace_ |= launch && launch->kernel->needsTrialOrHistory();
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
    capture(work, order, sides);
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
