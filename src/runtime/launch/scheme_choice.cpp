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
  const std::shared_ptr<ProgramKernel>& kernel;
  const Grid& grid;
  uint64_t number;
};

Journal::Tally SchemeChoice::submit(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                                    std::vector<LaunchArgument> arguments, const Grid& grid,
                                    CommandBracket& bracket) const {
  const Launch launch{&stream, &bracket, kernel, grid, kernel->numberLaunch()};
  const Scheme scheme = kernel->method().scheme;
  if (scheme == Scheme::Automatic) return submitCheapest(launch, std::move(arguments));
  return submitOrFallBack(launch, std::move(arguments), scheme);
}

Journal::Tally SchemeChoice::submitUnder(const Launch& launch,
                                         std::vector<LaunchArgument> arguments,
                                         Scheme scheme) const {
  return launch.stream->submit(
      planner_->plan(launch.kernel, std::move(arguments), launch.grid, scheme, launch.number),
      *launch.bracket);
}

Journal::Tally SchemeChoice::submitOrFallBack(const Launch& launch,
                                              std::vector<LaunchArgument> arguments,
                                              Scheme scheme) const {
  if (!isMultithreading(scheme)) return submitUnder(launch, std::move(arguments), scheme);
  try {
    return submitUnder(launch, arguments, scheme);
  } catch (const Unprotectable& why) {
    if (why.code() == ReasonCode::NotInBundle) throw;
    const Journal::Tally tally = submitUnder(launch, std::move(arguments), Scheme::Diverse);
    recorder_->note(formatted("kernel {} falls back from {} to diverse: {}", launch.kernel->name(),
                              nameOf(scheme), why.what()));
    return tally;
  }
}

Journal::Tally SchemeChoice::submitTimed(const Launch& launch,
                                         std::vector<LaunchArgument> arguments, Scheme scheme,
                                         SchemeTimings& timings) const {
  Stream& stream = *launch.stream;
  stream.settle();
  // Its test would count as the launch's time. The verdict repeats one that fails.
  checker_->isAlive(stream.queue(), 0);
  stream.queue().finish();
  Stopwatch stopwatch(*launch.bracket);
  Launch timed = launch;
  timed.bracket = &stopwatch;
  const Journal::Tally tally = submitUnder(timed, std::move(arguments), scheme);
  stream.settle();
  timings.add(scheme, stopwatch.seconds());
  return tally;
}

Journal::Tally SchemeChoice::submitCheapest(const Launch& launch,
                                            std::vector<LaunchArgument> arguments) const {
  SchemeTimings& timings = launch.kernel->rewritten()->timingsFor(launch.grid);
  const bool mayWait = launch.stream->mode() == Stream::Mode::Shared;
  while (true) {
    const std::optional<Scheme> untimed = mayWait ? timings.untimed() : std::nullopt;
    const std::optional<Scheme> scheme = untimed ? untimed : timings.cheapest();
    if (!scheme)
      return submitOrFallBack(launch, std::move(arguments),
                              candidatesFor(options_->coverage).front());
    try {
      return untimed ? submitTimed(launch, arguments, *scheme, timings)
                     : submitUnder(launch, arguments, *scheme);
    } catch (const Unprotectable&) {
      timings.exclude(*scheme);
    } catch (const DriverError& error) {
      throw Unprotectable(ReasonCode::DriverFailed,
                          formatted("the driver failed before it ({})", error.what()));
    }
  }
}

}  // namespace twofold
