// A launch can be run again only from inputs that are shown to be intact. Where the replicas share
// an input, an error in it looks like a transient fault, so this provides a witness beforehand: a
// mirror that is up to date anyway, or else checksums, or, where those would cost too much, ECC.
// An input without a witness only means that a mismatch stops the program.
#pragma once

#include "runtime/launch/launch_plan.h"
#include "runtime/memory/block_summer.h"

namespace twofold {

class Witnesses {
 public:
  /// `trustsEcc` says that the device's memory corrects every error that can strike it.
  Witnesses(BlockSummer& summer, const Options& options, bool trustsEcc)
      : summer_(&summer), options_(&options), trustsEcc_(trustsEcc) {}

  /// Sets the witnesses of the plan, whose earlier writes must all come before it in the queue of
  /// `user`. Without a user, it trusts nothing that earlier launches left. Does not wait.
  void assign(LaunchPlan& plan, const std::shared_ptr<MemoryUser>& user) const;
  /// Builds what enqueue needs for the plan. May wait.
  void prepare(const LaunchPlan& plan) const;
  /// Takes the checksums that the plan lacks, unless the queue is halted.
  void enqueue(Queue& queue, const LaunchPlan& plan, const LaunchSite& site) const;

 private:
  std::optional<Witness> witnessOf(const LaunchPlan& plan, const Region& input,
                                   const std::shared_ptr<MemoryUser>& user, bool canBeSummed) const;

  BlockSummer* summer_;
  const Options* options_;
  bool trustsEcc_;
};

/// Whether the replicas read it from the same memory, which the launch does not write.
bool isSharedInput(const LaunchPlan& plan, const PlannedArgument& argument);

}  // namespace twofold
