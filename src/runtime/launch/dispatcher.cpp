#include "runtime/launch/dispatcher.h"

#include "runtime/launch/covered_launches.h"
#include "runtime/launch/regions.h"

namespace twofold {
namespace {

[[noreturn]] void refuseUndescribed() {
  throw Unprotectable(ReasonCode::UnsupportedLaunch, "its grid and its arguments are not known");
}

}  // namespace

Grid LaunchRequest::grid() { refuseUndescribed(); }

std::vector<LaunchArgument> LaunchRequest::arguments(const KernelManifest& /*manifest*/) {
  refuseUndescribed();
}

std::optional<Reason> Dispatcher::refusalOf(ProgramKernel& kernel,
                                            const std::optional<Reason>& obstacle) const {
  if (std::optional<Reason> leftOut = refusalByRegion()) return leftOut;
  // An obstacle spares the compilation, unless a bundle must be shown to hold the kernel.
  if (obstacle && kernel.rewritten() && !bundle_) return obstacle;
  std::optional<Reason> refusal = planner_->refusalOf(kernel);
  const bool comesFirst =
      refusal && (!kernel.rewritten() || refusal->code == ReasonCode::NotInBundle);
  return comesFirst || !obstacle ? refusal : obstacle;
}

void Dispatcher::admitUnprotected(const std::string& kernel, const Reason& reason) const {
  for (LaunchObserver* observer : *observers_) observer->admitUnprotected(kernel, reason);
  if (bundle_ && reason.code != ReasonCode::EmptyGrid) bundle_->admitUnprotected(kernel, reason);
}

Journal::Tally Dispatcher::protect(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                                   LaunchRequest& request) const {
  RewrittenKernel* rewritten = kernel->rewritten();
  if (!rewritten)
    return stream.submit(Planner::plan(kernel, request.operands(), request.unchangedWork()),
                         request);
  const Grid grid = request.grid();
  return schemes_->submit(stream, kernel, request.arguments(rewritten->manifest({})), grid,
                          request);
}

bool Dispatcher::tookUnchangedRoute(LaunchRequest& request, Dispatched& result) {
  try {
    const std::optional<Journal::Tally> tally = request.takeUnchangedRoute();
    if (tally) result = {.tally = tally, .route = Route::Unchanged};
    return tally.has_value();
  } catch (const Unprotectable& why) {
    result.reason = why.reason();
    result.reasonLasts = false;
    return false;
  }
}

Dispatched Dispatcher::watch(Stream& stream, ProgramKernel& kernel, LaunchRequest& request) {
  Dispatched result{.handling = Dispatched::Handling::Refused, .reason = notSampledReason()};
  stream.access(request.reach(), [&] {
    Journal::Tally watched = kernel.unprotectedTally(*result.reason);
    bool isSample = false;
    try {
      isSample = request.beginSample();
    } catch (const Unprotectable& why) {
      result.reason = why.reason();
    }
    const bool hasRun = request.runOnce();
    const bool isSkipped = result.reason->code != ReasonCode::NotSampled;
    if (hasRun) {
      result.handling = Dispatched::Handling::Watched;
      result.tally = watched;
      watched.countLaunch();
      if (isSkipped) kernel.countAsSkipped(*result.reason);
    }
    if (isSample) request.endSample(hasRun);
  });
  return result;
}

Dispatched Dispatcher::dispatch(Stream& stream, const std::shared_ptr<ProgramKernel>& kernel,
                                LaunchRequest& request) const {
  stream.throwIfFailed();
  if (isCovered(request.programsQueue())) {
    for (LaunchObserver* observer : *observers_)
      observer->admitUnprotected(kernel->name(),
                                 {ReasonCode::ClosedLibrary, "it runs on a partition"});
    stream.access(request.reach(), [&] { request.runOnce(); });
    return {.handling = Dispatched::Handling::Covered};
  }
  if (watches_) return watch(stream, *kernel, request);
  for (LaunchObserver* observer : *observers_) observer->admit(*kernel);
  const std::optional<Reason> obstacle = request.obstacle();
  Dispatched result{.reason = request.unchangedWork() ? obstacle : refusalOf(*kernel, obstacle)};
  result.reasonLasts = result.reason && !obstacle &&
                       result.reason->code != ReasonCode::DriverFailed &&
                       result.reason->code != ReasonCode::OutsideRegion;
  bool triesUnchangedFirst = !result.reason && request.prefersUnchangedRoute();
  if (triesUnchangedFirst && varies(*kernel)) {
    result.reason = kernel->rewritten()->whyItVaries;
    triesUnchangedFirst = false;
  }
  if (Dispatched first; triesUnchangedFirst && tookUnchangedRoute(request, first)) return first;
  if (!result.reason) {
    try {
      result.tally = protect(stream, kernel, request);
      return result;
    } catch (const Unprotectable& why) {
      result.reason = why.reason();
    }
  }
  if (!request.isFromBundle() || kernel->rewritten())
    admitUnprotected(kernel->name(), *result.reason);
  if (!triesUnchangedFirst && !varies(*kernel) && leavesUnchangedRouteOpen(*result.reason) &&
      tookUnchangedRoute(request, result)) {
    return result;
  }
  result.handling = Dispatched::Handling::Refused;
  // No verdict could be read behind a kernel that waits for the program.
  if (result.reason->isUnrepeatable) stream.settle();
  stream.access(request.reach(), [&] {
    if (!request.runOnce()) return;
    result.handling = Dispatched::Handling::Unprotected;
    result.tally = kernel->unprotectedTally(*result.reason);
    result.tally->countLaunch();
  });
  return result;
}

bool leavesUnchangedRouteOpen(const Reason& reason) {
  switch (reason.code) {
    case ReasonCode::NoSource:
    case ReasonCode::ClosedLibrary:
    case ReasonCode::CompilerFailed:
    case ReasonCode::UnsupportedLaunch:
    case ReasonCode::Capturing: return true;
    case ReasonCode::NotRewritable: return !reason.isUnrepeatable;
    default: return false;
  }
}

std::vector<Touch> writesTo(std::span<const LaunchArgument> arguments, bool mayInspect) {
  std::vector<Touch> touches;
  for (const LaunchArgument& argument : arguments) {
    if (!argument.region) continue;
    touches.push_back({.region = argument.region,
                       .writer = Allocation::Writer::Kernel,
                       .mayInspect = mayInspect});
  }
  return touches;
}

}  // namespace twofold
