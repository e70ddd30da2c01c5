#include "runtime/run.h"

#include <algorithm>

#include "runtime/current_step.h"

namespace twofold {
namespace {

// The file was good when the job began. A watch must not end a later process over it.
template <class File, class... More>
std::string pathIfUsable(const Run& run, const std::string& path, const More&... more) try {
  if (run.watch) const File probe(path, more...);
  return path;
} catch (const UsageError& error) {
  run.journal->addNote(error.what());
  return {};
}

}  // namespace

Run::Run(const Options& chosen, std::unique_ptr<Journal> ownJournal,
         std::unique_ptr<Injector> campaign, std::optional<WatchSettings> watching)
    : options(chosen),
      watch(std::move(watching)),
      journal(std::move(ownJournal)),
      injector(std::move(campaign)),
      faultToPlant(options.fault),
      kernels(options, *journal, injector ? injector->variant() : Injection::None),
      quarantine(pathIfUsable<Quarantine>(*this, options.quarantineFile)),
      log(pathIfUsable<EventLog>(*this, options.logFile, options.bundle), options.bundle) {
  if (options.fpEvery == 0 || std::ranges::count(options.rules, 0U, &KernelRule::fpEvery) != 0)
    throw UsageError("fpEvery is 0, but must be at least 1");
  mirrorBudget->limit = options.mirrorLimit.value_or(UINT64_MAX);
}

void Run::report(const DeviceInfo& device, const FaultRecord& found, bool resolved) const {
  FaultRecord fault = inCurrentStep(found);
  fault.besidePlanted =
      faultToPlant.spec && std::ranges::any_of(fault.badUnits, [&](uint32_t unit) {
        return !faultToPlant.spec->mayMakeBad(unit);
      });
  if (injector) injector->noteFault(fault, resolved);
  if (injector && !journal->isShared()) return;
  if (!resolved) {
    journal->addFault(fault);
    return log.faultDetected(device, fault);
  }
  journal->resolveFault(fault);
  log.faultResolved(device, fault);
  if (options.onFault) options.onFault(fault);
}

}  // namespace twofold
