#include "runtime/launch/scheme_choice.h"

#include "support/text.h"

namespace twofold {
namespace {

// Notes when a launch's commands begin, past any compilation.
class Stopwatch : public CommandBracket {
 public:
  explicit Stopwatch(CommandBracket& inner) : inner_(&inner) {}

  void beforeCommands() override {
    inner_->beforeCommands();
    start_ = HostClock::now();
  }
  void afterCommands(const Journal::Tally* tally) override { inner_->afterCommands(tally); }
  double seconds() const { return secondsSince(start_); }

 private:
  CommandBracket* inner_;
  HostClock::time_point start_;
};

}  // namespace

struct SchemeChoice::Launch {
  Stream* stream;
  CommandBracket* bracket;
  std::shared_ptr<ProgramKernel> kernel;
  std::vector<LaunchArgument> arguments;
  Grid grid;
  uint64_t number;
};

Journal::Tally SchemeChoice::submit(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                                    std::vector<LaunchArgument> arguments, const Grid& grid,
                                    CommandBracket& bracket) const {
  Launch launch{&stream, &bracket, kernel, std::move(arguments), grid, kernel->numberLaunch()};
  const Scheme scheme = kernel->method().scheme;
  if (scheme == Scheme::Automatic) return submitCheapest(std::move(launch));
  return submitOrFallBack(std::move(launch), scheme);
}

Journal::Tally SchemeChoice::submitUnder(Launch launch, Scheme scheme) const {
  return launch.stream->submit(planner_->plan(launch.kernel, std::move(launch.arguments),
                                              launch.grid, scheme, launch.number),
                               *launch.bracket);
}

Journal::Tally SchemeChoice::submitOrFallBack(Launch launch, Scheme scheme) const {
  if (!isMultithreading(scheme)) return submitUnder(std::move(launch), scheme);
  try {
    return submitUnder(launch, scheme);
  } catch (const Unprotectable& why) {
    if (why.code() == ReasonCode::NotInBundle) throw;
    const Journal::Tally tally = submitUnder(launch, Scheme::Diverse);
    recorder_->note(formatted("kernel {} falls back from {} to diverse: {}", launch.kernel->name(),
                              nameOf(scheme), why.what()));
    return tally;
  }
}

Journal::Tally SchemeChoice::submitTimed(const Launch& launch, Scheme scheme,
                                         SchemeTimings& timings) const {
  Stream& stream = *launch.stream;
  stream.settle();
  // Its test would count as the launch's time. The verdict repeats one that fails.
  checker_->isAlive(stream.queue(), 0);
  stream.queue().finish();
  Stopwatch stopwatch(*launch.bracket);
  Launch timed = launch;
  timed.bracket = &stopwatch;
  const Journal::Tally tally = submitUnder(std::move(timed), scheme);
  stream.settle();
  timings.add(scheme, stopwatch.seconds());
  return tally;
}

Journal::Tally SchemeChoice::submitCheapest(Launch launch) const {
  SchemeTimings& timings = launch.kernel->rewritten()->timingsFor(launch.grid);
  const bool mayWait = launch.stream->mode() == Stream::Mode::Shared;
  while (true) {
    const std::optional<Scheme> untimed = mayWait ? timings.untimed() : std::nullopt;
    const std::optional<Scheme> scheme = untimed ? untimed : timings.cheapest();
    if (!scheme)
      return submitOrFallBack(std::move(launch), candidatesFor(options_->coverage).front());
    try {
      return untimed ? submitTimed(launch, *scheme, timings) : submitUnder(launch, *scheme);
    } catch (const Unprotectable&) {
      timings.exclude(*scheme);
    } catch (const DriverError& error) {
      throw Unprotectable(ReasonCode::DriverFailed,
                          formatted("the driver failed before it ({})", error.what()));
    }
  }
}

}  // namespace twofold
