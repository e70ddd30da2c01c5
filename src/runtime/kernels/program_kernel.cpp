#include "runtime/kernels/program_kernel.h"

#include "runtime/config/settings.h"
#include "support/symbols.h"

namespace twofold {

ProgramKernel::ProgramKernel(std::shared_ptr<const Recorder> recorder, const Options& options,
                             std::string symbol, Reason whyUnchanged)
    : recorder_(std::move(recorder)),
      symbol_(std::move(symbol)),
      name_(readableName(symbol_)),
      method_(methodFor(options, symbol_)),
      whyUnchanged_(std::move(whyUnchanged)) {}

uint64_t ProgramKernel::numberLaunch() {
  if (!lastLaunchNumber_) lastLaunchNumber_ = &recorder_->lastLaunchNumber(name_);
  return ++*lastLaunchNumber_;
}

Journal::Tally ProgramKernel::protectedTally(Scheme scheme) {
  const auto found = protectedTallies_.find(scheme);
  if (found != protectedTallies_.end()) return found->second;
  return protectedTallies_[scheme] = recorder_->protectedTally(
             name_, nameOf(scheme), rewritten() ? Route::Rewritten : Route::Unchanged, library_);
}

// It has that scheme's placement, data and comparison.
Journal::Tally ProgramKernel::unchangedTally() const {
  return recorder_->protectedTally(name_, nameOf(Scheme::DiverseFull), Route::Unchanged, library_);
}

Journal::Tally ProgramKernel::unprotectedTally(const Reason& reason) {
  if (!lastUnprotected_ || lastUnprotected_->first != reason.text)
    lastUnprotected_.emplace(reason.text, recorder_->unprotectedTally(name_, reason, library_));
  return lastUnprotected_->second;
}

void ProgramKernel::countAsSkipped(const Reason& reason) {
  Journal::Tally skipped = unprotectedTally(reason);
  Journal::Tally watched = unprotectedTally(notSampledReason());
  watched.moveLaunches(1, skipped);
  watched.countSkip();
  // Only the one is ever timed, and a kernel that is always drawn has all its launches in the
  // other.
  if (const std::optional<double> seconds = watched.meanSeconds())
    skipped.addTiming(static_cast<uint64_t>(*seconds * 1e9));
}

}  // namespace twofold
