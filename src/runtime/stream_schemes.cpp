// The part of Stream that chooses the scheme of a launch.
#include "runtime/stream.h"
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
  // An isolated launch must not wait.
  while (const auto scheme = mode_ == Mode::Shared ? timings.untimed() : std::nullopt) {
    settle();
    queue_->finish();
    const HostClock::time_point start = HostClock::now();
    try {
      const Journal::Tally tally = submit(request, *scheme);
      settle();
      timings.add(*scheme, secondsSince(start));
      return tally;
    } catch (const Unprotectable&) {
      timings.exclude(*scheme);
    }
  }
  return submitOrFallBack(std::move(request), timings.cheapest());
}

}  // namespace twofold
