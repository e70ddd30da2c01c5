// A graph with conditional nodes, of which the host cannot know what runs. So the route takes it as
// one launch, and each replica gets an executable graph of its own, with conditions of its own.
#pragma once

#include <map>
#include <mutex>

#include "runtime/unchanged/halves.h"

namespace twofold::cuda {

/// What the program gave to cuGraphConditionalHandleCreate, and the node that tests it.
struct Condition {
  CUgraphConditionalHandle handle = 0;
  unsigned defaultValue = 0;
  unsigned flags = 0;
  CUgraphConditionalNodeType type = CU_GRAPH_COND_TYPE_IF;
};

class ConditionalGraph {
 public:
  struct Node {
    std::variant<Command, Condition> work;
    /// The earlier nodes of its graph that it follows.
    std::vector<size_t> after;
    /// Of a condition.
    std::vector<std::vector<Node>> bodies;
  };

  /// Call in the device's context. Throws DriverError if the driver cannot build it.
  ConditionalGraph(const Api& api, const Halves& halves, std::vector<Node> nodes);

  /// As one launch of `kernel`, which is told what the graph's kernels can change.
  static KernelCommand asLaunch(const std::shared_ptr<ConditionalGraph>& graph,
                                const std::shared_ptr<UnchangedKernel>& kernel);

  /// Calls `move` for each command, unless that was done for this version of the mirrors. Gives all
  /// addresses that they use.
  std::vector<uint64_t> moveAddresses(uint64_t version, const std::function<void(Command&)>& move);
  /// It runs on the units of the stream's context. Needs no lock.
  CUresult launch(size_t distance, CUstream stream);

 private:
  struct Executable {
    /// It keeps its partition alive.
    Owned<CUstream> stream;
    Owned<CUgraphExec> graph;
  };

  Owned<CUstream> streamLike(CUcontext context) const;
  const Executable& executableFor(size_t distance, CUcontext context);

  const Api* api_;
  const Halves* halves_;
  std::mutex mutex_;
  std::vector<Node> nodes_;
  uint64_t version_ = 0;
  std::vector<uint64_t> addresses_;
  std::map<std::pair<size_t, CUcontext>, Executable> executables_;
};

}  // namespace twofold::cuda
