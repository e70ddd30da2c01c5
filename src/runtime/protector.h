// What all protected launches on one device share. Nothing here or in the classes that use it
// locks: whoever owns the device's context serialises the calls.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include <twofold/error.h>

#include "record/event_log.h"
#include "record/journal.h"
#include "runtime/check/checker.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/guards/auto_guard.h"
#include "runtime/injection/device_injector.h"
#include "runtime/kernels/bundle.h"
#include "runtime/kernels/cache.h"
#include "runtime/memory/allocation.h"
#include "runtime/units/quarantine.h"

namespace twofold {

/// The reason of a launch in which no code runs.
inline constexpr const char* kEmptyGrid = "its grid is empty";

/// How the replicas of a launch get onto the device.
enum class Arrangement : uint8_t {
  SelfPlaced,
  Partitioned,
  /// One launch, with groups that are twice as wide.
  PairedLanes,
  /// The unchanged kernel, twice.
  BackToBack,
  /// No redundancy; only to show what a planted or injected fault does then.
  Single,
};

/// What outlives any one device: one for each process, or for each Session.
struct RunState {
  RunState(const Options& chosen, std::unique_ptr<Journal> ownJournal);

  /// A launch under the scheme none has faults to take, or buffers to guard.
  bool plansEveryLaunch() const { return fault || injector || options.guardAll; }
  /// From the bundle if there is one, and otherwise through the cache.
  CompileResult compile(const CompileRequest& request);

  Options options;
  std::optional<FaultSpec> fault;
  std::unique_ptr<Journal> journal;
  Cache cache;
  std::optional<Bundle> bundle;
  Quarantine quarantine;
  EventLog log;
  /// Only in a campaign.
  std::unique_ptr<Injector> injector;
  /// Only in a benchmark.
  Omission omission = Omission::None;
  std::atomic<bool> faultPlanted = false;
  std::atomic<uint64_t> mirrorBytes = 0;
};

class Protector {
 public:
  Protector(std::shared_ptr<Device> device, std::shared_ptr<RunState> run);

  Device& device() const { return *device_; }
  RunState& run() const { return *run_; }

  /// Throws Unprotectable if the device cannot keep replicas apart as the options ask.
  Arrangement arrangement(Scheme scheme);
  /// Empty if the split that the options ask for is impossible.
  const std::vector<uint32_t>& sides();
  /// Changes whenever sides() does.
  uint32_t sidesVersion() const { return sidesVersion_; }
  /// Those that are not quarantined.
  std::vector<uint32_t> goodUnits();
  bool hasSpareUnits();
  void quarantine(uint32_t unit, const std::string& reason);
  /// Takes the quarantine as the run has it now.
  void reloadQuarantine();

  const Checker& checker();
  /// For one launch of Twofold's own at a time. Its contents are whatever the last one left.
  const LaunchSite& spareSite();

  /// Null without Options::guardAll.
  AutoGuard* guard() { return run_->options.guardAll ? &guard_ : nullptr; }

  /// Null outside a campaign.
  DeviceInjector* injector();
  void pollInjector(Queue& queue);
  /// Call before a launch runs unprotected. A campaign or a bundle may refuse it.
  void beforeUncontainedLaunch(const std::string& kernel, const std::string& reason) const;

  /// Each fault is reported when it is found, and again when all that can be done about it is.
  void reportDetected(FaultRecord& fault) const;
  void reportResolved(const FaultRecord& fault) const;

  /// Through the cache of the driver's binaries.
  std::unique_ptr<DeviceProgram> build(const std::string& code,
                                       const std::vector<std::string>& options);
  void createMirror(Allocation& allocation);

  /// For launches that are not protected.
  Journal::Tally tally(const std::string& kernel, const std::string& reason);

  /// Call before trusting `launches` more verdicts. Tests the checker first and now and then.
  bool checkerIsAlive(Queue& queue, size_t launches);

  /// The addresses whose mirrors lie `heap.size` bytes above them. Empty if there are none.
  ByteRange heap;

 private:
  std::shared_ptr<Device> device_;
  std::shared_ptr<RunState> run_;
  std::optional<std::vector<uint32_t>> sides_;
  uint32_t sidesVersion_ = 0;
  std::vector<uint32_t> units_;
  std::set<uint32_t> quarantined_;
  std::optional<DeviceInjector> injector_;
  std::optional<Checker> checker_;
  AutoGuard guard_{*this};
  LaunchSite spareSite_;
  size_t launchesUntilSelfTest_ = 0;
};

}  // namespace twofold
