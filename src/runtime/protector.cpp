#include "runtime/protector.h"

#include "runtime/guards/auto_guard.h"
#include "runtime/injection/device_injector.h"
#include "runtime/recovery/recovery.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold {
namespace {

// Without paths, which differ between the nodes of one campaign.
void noteCodeOf(const ProgramSource& source, Injector& injector) {
  injector.noteCode(source.text);
  for (const auto& [path, text] : source.includes) injector.noteCode(text);
  for (const std::string& option : source.options) {
    if (option.find('/') == std::string::npos) injector.noteCode(option);
  }
  for (const ProgramSource& linked : source.linked) noteCodeOf(linked, injector);
}

}  // namespace
namespace {

// Injected faults in memory stand for those that no ECC sees.
bool trustsEcc(const DeviceInfo& device, const KernelStore& kernels) {
  return device.correctsMemoryErrors && kernels.injection() != Injection::Memory;
}

}  // namespace

Protector::Protector(std::shared_ptr<Device> device, std::shared_ptr<Run> run,
                     std::shared_ptr<OpaqueWork> opaqueWork)
    : device_(std::move(device)),
      run_(std::move(run)),
      recorder_(
          *run_->journal, device_->info(), nameOf(run_->options.scheme),
          [this](const FaultRecord& fault, bool resolved) {
            run_->report(device_->info(), fault, resolved);
          },
          run_->watch.has_value()),
      units_(*device_, run_->kernels, run_->options, run_->quarantine, recorder_),
      mirrors_(*device_, run_->mirrorBudget, std::move(opaqueWork)),
      summer_(*device_, run_->kernels),
      injector_(run_->injector
                    ? std::make_unique<DeviceInjector>(*device_, run_->kernels, *run_->injector)
                    : nullptr),
      checker_(*device_, run_->kernels, injector_ ? *injector_ : nobody_),
      witnesses_(summer_, run_->options, trustsEcc(device_->info(), run_->kernels)),
      planner_(*device_, run_->kernels, units_, mirrors_, run_->options, run_->faultToPlant),
      schemes_(planner_, checker_, run_->options, recorder_),
      dispatcher_(planner_, schemes_, run_->kernels.bundle(), observers_, run_->watch.has_value()) {
  run_->log.deviceOpened(device_->info());
  printDetail(formatted("using {}, driver {}", device_->info().name, device_->info().driver));
  // The guard comes first, so that it takes its baselines before a fault is injected.
  if (run_->options.guardAll) {
    guard_ = std::make_unique<AutoGuard>(summer_, mirrors_.opaqueWork, recorder_,
                                         run_->options.onMismatch);
    observers_.push_back(guard_.get());
  }
  if (injector_) observers_.push_back(injector_.get());
}

Protector::~Protector() = default;

std::shared_ptr<Stream> Protector::createStream(std::unique_ptr<Queue> queue, Stream::Mode mode) {
  const Options& options = run_->options;
  return std::make_shared<Stream>(
      shared_from_this(),
      Stream::Parts{options, recorder_, checker_, units_, mirrors_, witnesses_, summer_,
                    run_->faultToPlant, observers_},
      std::make_unique<Recovery>(Workbench(checker_, units_, summer_), options, recorder_),
      std::move(queue), mode);
}

std::shared_ptr<RewrittenKernel> Protector::createKernel(
    std::shared_ptr<const ProgramSource> source, std::string symbol,
    RewrittenKernel::Original original) {
  if (run_->injector) noteCodeOf(*source, *run_->injector);
  return std::make_shared<RewrittenKernel>(
      std::shared_ptr<const Recorder>(shared_from_this(), &recorder_), run_->options, *device_,
      run_->kernels, std::move(source), std::move(symbol), std::move(original));
}

std::shared_ptr<ProgramKernel> Protector::createKernel(std::string symbol, Reason whyUnchanged) {
  return std::make_shared<ProgramKernel>(
      std::shared_ptr<const Recorder>(shared_from_this(), &recorder_), run_->options,
      std::move(symbol), std::move(whyUnchanged));
}

}  // namespace twofold
