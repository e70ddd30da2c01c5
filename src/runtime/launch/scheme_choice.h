// Gives a launch the scheme that its kernel's method asks for: falls back from redundant
// multithreading where that cannot protect it, and under Scheme::Automatic times the candidates.
#pragma once

#include "runtime/launch/planner.h"
#include "runtime/launch/stream.h"

namespace twofold {

class SchemeChoice {
 public:
  SchemeChoice(Planner& planner, Checker& checker, const Options& options, const Recorder& recorder)
      : planner_(&planner), checker_(&checker), options_(&options), recorder_(&recorder) {}

  /// `kernel` is rewritten. Returns where the launch was counted. Throws Unprotectable.
  Journal::Tally submit(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                        std::vector<LaunchArgument> arguments, const Grid& grid,
                        CommandBracket& bracket) const;

 private:
  struct Launch;

  Journal::Tally submitUnder(const Launch& launch, std::vector<LaunchArgument> arguments,
                             Scheme scheme) const;
  Journal::Tally submitOrFallBack(const Launch& launch, std::vector<LaunchArgument> arguments,
                                  Scheme scheme) const;
  Journal::Tally submitTimed(const Launch& launch, std::vector<LaunchArgument> arguments,
                             Scheme scheme, SchemeTimings& timings) const;
  Journal::Tally submitCheapest(const Launch& launch, std::vector<LaunchArgument> arguments) const;

  Planner* planner_;
  Checker* checker_;
  const Options* options_;
  const Recorder* recorder_;
};

}  // namespace twofold
