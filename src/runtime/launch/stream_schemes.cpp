// The part of Stream that chooses the scheme of a launch.
#include "runtime/launch/stream.h"
#include "support/text.h"

namespace twofold {

Journal::Tally Stream::launch(const std::shared_ptr<ProtectedKernel>& kernel,
                              std::vector<LaunchArgument> arguments, const Grid& grid) {
  if (!failure_.empty()) throw FaultDetected(failure_);
  Request request{kernel, std::move(arguments), grid,
                  protector_->run().journal->numberLaunch(kernel->name())};
  const Scheme scheme = kernel->method().scheme;
  if (scheme == Scheme::Automatic) return submitCheapest(std::move(request));
  return submitOrFallBack(std::move(request), scheme);
}

Journal::Tally Stream::submitOrFallBack(Request request, Scheme scheme) {
  if (!isMultithreading(scheme)) return submit(std::move(request), scheme);
  try {
    return submit(request, scheme);
  } catch (const Unprotectable& why) {
    if (Bundle::isAboutAbsence(why.what())) throw;
    const Journal::Tally tally = submit(request, Scheme::Diverse);
    protector_->run().journal->addNote(formatted("kernel {} falls back from {} to diverse: {}",
                                                 request.kernel->name(), nameOf(scheme),
                                                 why.what()));
    return tally;
  }
}

Journal::Tally Stream::submitCheapest(Request request) {
  const RunState& run = protector_->run();
  if (run.injector)
    run.injector->refuse("a campaign must be repeatable, so it cannot take the scheme auto");
  SchemeTimings& timings = request.kernel->timingsFor(request.grid);
  while (true) {
    // An isolated launch must not wait.
    const std::optional<Scheme> untimed = mode_ == Mode::Shared ? timings.untimed() : std::nullopt;
    const std::optional<Scheme> scheme = untimed ? untimed : timings.cheapest();
    if (!scheme)
      return submitOrFallBack(std::move(request), candidatesFor(run.options.coverage).front());
    try {
      if (!untimed) return submit(request, *scheme);
      settleLaunches();
      // Its test would count as the launch's time. The verdict repeats one that fails.
      protector_->checkerIsAlive(*queue_, 0);
      queue_->finish();
      const Journal::Tally tally = submit(request, *scheme);
      settleLaunches();
      timings.add(*scheme, secondsSince(lastSubmitted_));
      return tally;
    } catch (const Unprotectable&) {
      timings.exclude(*scheme);
    } catch (const DriverError& error) {
      throw Unprotectable(ReasonCode::DriverFailed,
                          formatted("the driver failed before it ({})", error.what()));
    }
  }
}

}  // namespace twofold
