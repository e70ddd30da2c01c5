// Runs a history again from its checkpoint, to find out why the replicas came to differ. Its latest
// launches are tried out one by one, and earlier ones if that shows nothing. All must be idle, and
// the originals are overwritten. Failures throw DriverError.
#pragma once

#include "runtime/unchanged/history.h"
#include "runtime/unchanged/trial.h"

namespace twofold::cuda {

struct ReplayOutcome {
  /// It ran to its end, the replicas agree, and it gave the data that the program has seen.
  bool isWhole = false;
  /// Of a launch on which one side keeps erring. The replay ended there.
  std::optional<TrialOutcome> fault;
  std::shared_ptr<UnchangedKernel> faultyKernel;
};

class Replay {
 public:
  /// `scratch` is where the replicas may differ. It notes where else they do.
  Replay(const Workspace& work, const PlantedFlip& planted, const History& history,
         const RangeSet& scratch);

  /// Kernels that turn out nondeterministic run once in it.
  ReplayOutcome complete();
  /// For a mismatch that a complete replay did not show again: more runs of each launch, and runs
  /// on each unit, for some seconds. It leaves the memory in no useful state.
  ReplayOutcome searchFurther();
  /// Those that it has found so far.
  const std::set<std::shared_ptr<UnchangedKernel>>& nondeterministic() const { return found_; }
  /// Whether their results can have got into each allocation in which the replicas had differed.
  bool explainsDifferences() const;

 private:
  using Step = std::variant<History::Launch, const Command*, const History::Arrival*,
                            const History::Departure*>;

  struct Pass {
    /// The first step that is tried out.
    size_t from = 0;
    Thoroughness thoroughness;
    std::optional<HostClock::time_point> deadline;
  };

  /// Gives the step at which it ended, or the number of steps.
  size_t run(const Pass& pass, ReplayOutcome& outcome);
  bool repeat(const Command& command, const Thoroughness* thoroughness, ReplayOutcome& outcome);
  bool repeat(const History::Arrival& arrival);
  bool repeat(const History::Departure& departure);
  bool runOnce(const KernelCommand& launch);
  void drain();
  void refresh(std::span<const ByteRange> ranges);
  bool replicasAgree();

  const Workspace& work_;
  const PlantedFlip& planted_;
  const History& history_;
  RangeSet memory_;
  Ranges scratch_;
  std::vector<Step> steps_;
  size_t afterLastDeparture_ = 0;
  Ranges differing_;
  /// What has held addresses, through which a launch may reach anything.
  RangeSet tables_;
  std::set<std::shared_ptr<UnchangedKernel>> found_;
};

}  // namespace twofold::cuda
