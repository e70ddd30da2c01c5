#include "runtime/protector.h"

#include <algorithm>
#include <numeric>

#include "manifest/control_block.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/launch/chunking.h"
#include "runtime/units/probes.h"
#include "runtime/units/sides.h"
#include "support/digest.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kSelfTestInterval = 4096;

// A mirror, and its share of the limit.
struct CountedMirror {
  CountedMirror(std::shared_ptr<RunState> owner, size_t size) : run(std::move(owner)), bytes(size) {
    run->mirrorBytes += bytes;
  }
  CountedMirror(const CountedMirror&) = delete;
  CountedMirror& operator=(const CountedMirror&) = delete;
  ~CountedMirror() { run->mirrorBytes -= bytes; }

  std::shared_ptr<RunState> run;
  size_t bytes;
  std::shared_ptr<Memory> memory;
};

}  // namespace

RunState::RunState(const Options& chosen, std::unique_ptr<Journal> ownJournal)
    : options(chosen),
      fault(chosen.fault.empty() ? std::nullopt : std::optional(parseFaultSpec(chosen.fault))),
      journal(std::move(ownJournal)),
      cache([this](const std::string& note) { journal->addNote(note); }),
      quarantine(chosen.quarantineFile),
      log(chosen.logFile) {
  if (options.fpEvery == 0 || std::ranges::count(options.rules, 0U, &KernelRule::fpEvery) != 0)
    throw UsageError("fpEvery is 0, but must be at least 1");
  if (options.freeze && options.bundle.empty()) throw UsageError("freeze needs a bundle");
  if (options.bundle.empty()) return;
  if (mentions(options, Scheme::Automatic))
    throw UsageError("the scheme auto may choose anew in each run, so it cannot be frozen");
  bundle.emplace(options.bundle, options.freeze);
}

CompileResult RunState::compile(const CompileRequest& request) {
  const auto throughCache = [&] { return compileCached(request, cache); };
  return bundle ? bundle->kernel(request, throughCache) : throughCache();
}

Protector::Protector(std::shared_ptr<Device> device, std::shared_ptr<RunState> run)
    : device_(std::move(device)), run_(std::move(run)) {
  run_->log.deviceOpened(device_->info());
  printDetail(formatted("using {}, driver {}", device_->info().name, device_->info().driver));
  reloadQuarantine();
  if (quarantined_.empty()) return;
  run_->journal->addNote(formatted("quarantined units of {} are left out of protected launches: {}",
                                   device_->info().name,
                                   describeRanges({quarantined_.begin(), quarantined_.end()})));
}

Arrangement Protector::arrangement(Scheme scheme) {
  const Options& options = run_->options;
  if (scheme == Scheme::None) return Arrangement::Single;
  if (scheme == Scheme::Twice) return Arrangement::BackToBack;
  if (isMultithreading(scheme)) {
    if (!quarantined_.empty())
      throw Unprotectable(ReasonCode::NoPlacement, "it would run on a quarantined unit");
    return pairsLanes(scheme) ? Arrangement::PairedLanes : Arrangement::SelfPlaced;
  }
  const DeviceInfo& info = device_->info();
  if (info.units < 2) {
    throw Unprotectable(ReasonCode::NoPlacement,
                        "the device has one compute unit, so replicas cannot be kept apart; "
                        "--scheme twice still finds transient faults");
  }
  // Not Unprotectable: the program would then run on the bad unit, unchecked.
  if (!quarantined_.empty() && !hasSpareUnits()) {
    throw UsageError(
        formatted("with its quarantined units left out, {} has no spare unit to keep "
                  "the replicas apart",
                  info.name));
  }
  const bool mustPlaceItself = options.split == Split::Gpc || !quarantined_.empty();
  const bool prefersPartitions =
      !mustPlaceItself &&
      (options.placement == Placement::Automatic ? info.isCpu || !info.hasUnitIds()
                                                 : options.placement == Placement::Partition);
  if (prefersPartitions && device_->hasPartitions()) return Arrangement::Partitioned;
  if (options.placement == Placement::Partition && !mustPlaceItself) {
    throw Unprotectable(ReasonCode::NoPlacement,
                        "the device cannot be partitioned; try --placement self");
  }
  if (options.split == Split::Gpc && sides().empty()) {
    throw Unprotectable(
        ReasonCode::NoPlacement,
        "the device's GPCs cannot be found; --split gpc needs CUDA on Hopper or later");
  }
  if (!info.hasUnitIds()) {
    throw Unprotectable(ReasonCode::NoPlacement,
                        "Twofold cannot read this device's unit ids, so replicas cannot be kept "
                        "apart; --scheme twice still finds transient faults");
  }
  return Arrangement::SelfPlaced;
}

std::vector<uint32_t> Protector::goodUnits() {
  const DeviceInfo& info = device_->info();
  if (units_.empty()) {
    units_.resize(std::min(info.units, info.unitLimit));
    std::iota(units_.begin(), units_.end(), 0);
    // Elsewhere ids are sparse, and counting from 0 could put every real unit on one side.
    const bool dense = info.isCpu || info.target.architecture == Architecture::Nvidia;
    if (!dense && info.hasUnitIds()) units_ = probeUnits(*this);
  }
  std::vector<uint32_t> good;
  std::ranges::set_difference(units_, quarantined_, std::back_inserter(good));
  return good;
}

const std::vector<uint32_t>& Protector::sides() {
  if (sides_) return *sides_;
  sides_ = run_->options.split == Split::Gpc ? splitGpcs(device_->findGpcs())
                                             : splitUnits(*device_, goodUnits());
  for (const uint32_t unit : quarantined_) {
    if (unit < sides_->size()) (*sides_)[unit] = layout::kSideExcluded;
  }
  return *sides_;
}

bool Protector::hasSpareUnits() {
  if (quarantined_.empty() || sides().empty()) return true;
  const std::vector<uint32_t> good = goodUnits();
  const auto sideOf = [&](uint32_t unit) { return sides().at(unit); };
  return std::ranges::count(good, 0U, sideOf) != 0 && std::ranges::count(good, 1U, sideOf) != 0;
}

void Protector::quarantine(uint32_t unit, const std::string& reason) {
  try {
    run_->quarantine.add(device_->info(), unit, reason);
  } catch (const UsageError& error) {
    run_->journal->addNote(error.what());
  }
  reloadQuarantine();
}

void Protector::reloadQuarantine() {
  std::set<uint32_t> units = run_->quarantine.unitsOf(device_->info());
  if (units == quarantined_) return;
  quarantined_ = std::move(units);
  sides_.reset();
  ++sidesVersion_;
}

const Checker& Protector::checker() {
  if (checker_) return *checker_;
  const DeviceInfo& info = device_->info();
  CompileResult code{.code = Checker::source(info.language)};
  if (run_->injector) {
    code = run_->compile({{.language = info.language, .text = code.code},
                          info.target,
                          {.wrapping = Wrapping::None, .injection = run_->injector->variant()}});
    for (const KernelManifest& kernel : code.kernels) code.error += kernel.refusal;
    if (!code.error.empty())
      run_->injector->refuse("cannot inject into the checker: " + code.error);
  }
  return checker_.emplace(*device_, *build(code.code, code.buildOptions), injector(), code.kernels);
}

const LaunchSite& Protector::spareSite() {
  if (!spareSite_.control) {
    spareSite_ = {checker().createControlBlock({}, 1), checker().createRecords(kMaxGridChunks),
                  checker().slotOffset(0), 1};
  }
  return spareSite_;
}

DeviceInjector* Protector::injector() {
  if (run_->injector && !injector_) injector_.emplace(*this, *run_->injector);
  return injector_ ? &*injector_ : nullptr;
}

void Protector::pollInjector(Queue& queue) {
  if (injector_) injector_->poll(queue);
}

void Protector::beforeUncontainedLaunch(const std::string& kernel,
                                        const std::string& reason) const {
  if (run_->injector)
    run_->injector->beforeUncontainedLaunch(kernel, reason, device_->info().isCpu);
  if (run_->bundle && reason != kEmptyGrid) run_->bundle->admitUnprotected(kernel, reason);
}

void Protector::reportDetected(FaultRecord& fault) const {
  fault.device = device_->info().name;
  if (run_->injector) return run_->injector->noteFault(fault, false);
  run_->journal->addFault(fault);
  run_->log.faultDetected(device_->info(), fault);
}

void Protector::reportResolved(const FaultRecord& fault) const {
  if (run_->injector) return run_->injector->noteFault(fault, true);
  run_->journal->resolveFault(fault);
  run_->log.faultResolved(device_->info(), fault);
  if (run_->options.onFault) run_->options.onFault(fault);
}

std::unique_ptr<DeviceProgram> Protector::build(const std::string& code,
                                                const std::vector<std::string>& options) {
  const DeviceInfo& info = device_->info();
  const std::string key = "binary-" + digest({info.name, info.driver, code, join(options, " ")});
  if (const auto binary = run_->cache.load(key)) {
    try {
      return device_->load(*binary, options);
    } catch (const DriverError&) {
      run_->journal->addNote("the driver refused a cached binary, so it was built again");
    }
  }
  std::unique_ptr<DeviceProgram> program = device_->build(code, options);
  if (const std::string binary = program->binary(); !binary.empty()) run_->cache.store(key, binary);
  return program;
}

void Protector::createMirror(Allocation& allocation) {
  const auto mirror = std::make_shared<CountedMirror>(run_, allocation.size());
  if (run_->mirrorBytes > run_->options.mirrorLimit.value_or(UINT64_MAX)) {
    throw Unprotectable(ReasonCode::NoMemory,
                        "there is no memory for a mirror within --mirror-limit");
  }
  try {
    mirror->memory = allocation.allocateMirror ? allocation.allocateMirror()
                                               : device_->allocate(allocation.size(), {});
  } catch (const DriverError& error) {
    throw Unprotectable(ReasonCode::NoMemory,
                        formatted("there is no memory for a mirror ({})", error.what()));
  }
  allocation.setMirror({mirror, mirror->memory.get()});
}

Journal::Tally Protector::tally(const std::string& kernel, const std::string& reason) {
  return run_->journal->tally(kernel, nameOf(run_->options.scheme), device_->info(),
                              Reason{.text = reason});
}

bool Protector::checkerIsAlive(Queue& queue, size_t launches) {
  if (protectsNothing(run_->options)) return true;
  if (launches < launchesUntilSelfTest_) {
    launchesUntilSelfTest_ -= launches;
    return true;
  }
  const bool alive = checker().findsPlantedMismatch(queue);
  launchesUntilSelfTest_ = alive ? kSelfTestInterval : 0;
  return alive;
}

}  // namespace twofold
