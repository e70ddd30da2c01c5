#include "runtime/protector.h"

#include <algorithm>
#include <numeric>

#include "runtime/probes.h"
#include "runtime/sides.h"
#include "support/digest.h"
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
      cache([this](const std::string& note) { journal->addNote(note); }) {}

Arrangement Protector::arrangement() {
  const Options& options = run_->options;
  if (options.scheme == Scheme::None) return Arrangement::Single;
  if (options.scheme == Scheme::Twice) return Arrangement::BackToBack;
  const DeviceInfo& info = device_->info();
  if (info.units < 2) {
    throw Unprotectable(
        "the device has one compute unit, so replicas cannot be kept apart; "
        "--scheme twice still finds transient faults");
  }
  const bool prefersPartitions =
      options.split != Split::Gpc &&
      (options.placement == Placement::Automatic ? info.isCpu || !info.hasUnitIds()
                                                 : options.placement == Placement::Partition);
  if (prefersPartitions && device_->hasPartitions()) return Arrangement::Partitioned;
  if (options.placement == Placement::Partition && options.split != Split::Gpc) {
    throw Unprotectable("the device cannot be partitioned; try --placement self");
  }
  if (options.split == Split::Gpc && sides().empty()) {
    throw Unprotectable(
        "the device's GPCs cannot be found; --split gpc needs CUDA on Hopper or later");
  }
  if (!info.hasUnitIds()) {
    throw Unprotectable(
        "Twofold cannot read this device's unit ids, so replicas cannot be kept "
        "apart; --scheme twice still finds transient faults");
  }
  return Arrangement::SelfPlaced;
}

const std::vector<uint32_t>& Protector::sides() {
  if (sides_) return *sides_;
  if (run_->options.split == Split::Gpc) return sides_.emplace(splitGpcs(device_->findGpcs()));
  const DeviceInfo& info = device_->info();
  std::vector<uint32_t> units(std::min(info.units, info.unitLimit));
  std::iota(units.begin(), units.end(), 0);
  // Elsewhere ids are sparse, and counting from 0 could put every real unit on one side.
  const bool dense = info.isCpu || info.target.architecture == Architecture::Nvidia;
  if (!dense && info.hasUnitIds()) units = probeUnits(*this);
  return sides_.emplace(splitUnits(*device_, units));
}

const Checker& Protector::checker() {
  if (!checker_) checker_.emplace(*device_, *build(Checker::source(device_->info().language), {}));
  return *checker_;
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
    throw Unprotectable("there is no memory for a mirror within --mirror-limit");
  }
  try {
    mirror->memory = allocation.allocateMirror ? allocation.allocateMirror()
                                               : device_->allocate(allocation.size(), {});
  } catch (const DriverError& error) {
    throw Unprotectable(formatted("there is no memory for a mirror ({})", error.what()));
  }
  allocation.setMirror({mirror, mirror->memory.get()});
}

Journal::Tally Protector::tally(const std::string& kernel, const std::string& reason) {
  return run_->journal->tally(kernel, nameOf(run_->options.scheme), device_->info().name, reason);
}

bool Protector::checkerIsAlive(Queue& queue, size_t launches) {
  if (launches < launchesUntilSelfTest_) {
    launchesUntilSelfTest_ -= launches;
    return true;
  }
  const bool alive = checker().findsPlantedMismatch(queue);
  launchesUntilSelfTest_ = alive ? kSelfTestInterval : 0;
  return alive;
}

}  // namespace twofold
