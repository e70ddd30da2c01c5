// Commands of a graph as one executable graph that holds both replicas, each in the graph's own
// order and on its own side. They share what both read through the cache only while they keep pace,
// so they wait for each other before a launch that reads much shared data.
#pragma once

#include "runtime/unchanged/history.h"
#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class GraphReplicas {
 public:
  /// For each command, the earlier ones that it follows.
  using Order = std::vector<std::vector<size_t>>;

  /// Throws DriverError.
  GraphReplicas(const Workspace& work, std::vector<Command> commands, const Order& order);

  const History::Commands& commands() const { return commands_; }
  bool mayRace() const { return mayRace_; }
  /// That of the mirrors and the partitions for which it was built.
  uint64_t version() const { return version_; }
  CUresult launch(CUstream stream) const { return api_->cuGraphLaunch(executable_.get(), stream); }

 private:
  void capture(const Workspace& work, const Order& order, const Sides& sides) const;

  const Api* api_;
  History::Commands commands_;
  bool mayRace_ = false;
  uint64_t version_;
  /// They keep the partitions alive.
  std::array<Owned<CUstream>, 2> streams_;
  Owned<CUgraphExec> executable_;
};

}  // namespace twofold::cuda
