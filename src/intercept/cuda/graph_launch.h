// Launches one executable graph. Its first launches, and those after a change, run step by step
// like any other work. Once its unchanged kernels have passed their trials, they run as a graph
// again, with both replicas inside. If nothing in it can be protected, it runs as it is.
//
// Its calls need the interceptor's lock, and may wait.
#pragma once

#include "intercept/cuda/watched_graph.h"

namespace twofold::cuda {

class GraphLauncher {
 public:
  /// Without nodes, for one that Twofold did not see instantiated.
  GraphLauncher(std::optional<GraphNodes> nodes, bool isForDeviceLaunch)
      : nodes_(std::move(nodes)), isForDeviceLaunch_(isForDeviceLaunch) {}

  void change(const std::function<void(GraphNodes&)>& edit);
  /// `whole` launches it as the program asked, and is called without the lock.
  CUresult launch(Interceptor& state, const StreamPlace& place, CUstream stream,
                  const std::function<CUresult()>& whole);
  /// Before the partitions go.
  void dropReplicas() {
    pieces_ = nullptr;
    conditional_ = nullptr;
  }
  bool hasRunCopyOfConditions() const { return conditional_ && conditional_->launch; }
  /// Keep it until the last launch has ended: it holds the graph's user objects.
  std::shared_ptr<const void> holdings() const { return steps_; }
  /// Null unless Twofold has run it in place of the driver.
  std::shared_ptr<Stream> lastStream() const { return lastStream_.lock(); }

 private:
  struct Steps {
    std::vector<GraphStep> list;
    std::optional<GraphNodes> source;
  };
  /// Some steps in a row. Without replicas they run one by one.
  struct Piece {
    size_t begin = 0;
    size_t end = 0;
    std::shared_ptr<const GraphReplicas> replicas;
  };

  /// The steps from the first kernel or condition to the last, as one launch if they can be.
  struct ConditionalPiece {
    size_t begin = 0;
    size_t end = 0;
    std::optional<KernelCommand> launch;
  };

  /// Why it must run whole, if anything says so.
  std::optional<Reason> obstacleTo(const Steps& steps, bool spreads) const;
  /// False if the context has failed.
  bool followLastLaunch(Interceptor& state, const StreamPlace& place);
  CUresult launchWatched(Interceptor& state, const StreamPlace& place, CUstream stream,
                         const std::function<CUresult()>& whole);
  std::optional<CUresult> launchWhole(Interceptor& state, const StreamPlace& place,
                                      const Steps& steps, const std::function<CUresult()>& whole);
  /// Nothing if it must run whole.
  std::optional<CUresult> launchConditional(Interceptor& state, const StreamPlace& place,
                                            CUstream stream);
  static ConditionalPiece enclose(Interceptor& state, ContextEntry& context,
                                  const UnchangedRoute& route, const std::vector<GraphStep>& steps);
  static std::vector<Piece> divide(Interceptor& state, ContextEntry& context, UnchangedRoute& route,
                                   const std::vector<GraphStep>& steps);

  std::optional<GraphNodes> nodes_;
  bool isForDeviceLaunch_;
  // Shared, since a launch gives up the lock while it waits.
  std::shared_ptr<const Steps> steps_;
  std::shared_ptr<const std::vector<Piece>> pieces_;
  std::shared_ptr<const ConditionalPiece> conditional_;
  std::shared_ptr<WatchedGraph> watched_;
  uint64_t piecesVersion_ = 0;
  bool hasUnchangedKernel_ = false;
  uint64_t launches_ = 0;
  uint64_t launchesInSteps_ = 0;
  std::weak_ptr<Stream> lastStream_;
};

}  // namespace twofold::cuda
