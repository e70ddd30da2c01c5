// One run of a campaign, as one process sees it: what it was told to do, and what it found. Safe
// for several threads.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "device/device.h"
#include "runtime/injection/planned_fault.h"
#include "support/files.h"

namespace twofold {

/// Names the directory of a run of `twofold inject`.
inline constexpr const char* kInjectionVariable = "TWOFOLD_INJECTION";

/// A guard ended a kernel, where hardware would have hung or crashed.
class FaultContained : public Interruption {
 public:
  using Interruption::Interruption;
};

struct InjectionOrder {
  FaultModel model = FaultModel::Transient;
  uint64_t seed = 0;
  /// If there are any, this run is a survey, which draws their faults.
  std::vector<uint64_t> surveyedTrials;
  std::optional<PlannedFault> fault;
  bool keepsData = false;
  /// On a GPU, launches may run that have no guards.
  bool allowsUncontained = false;
};

struct Findings {
  bool fired = false;
  /// For a transient fault.
  std::string site;
  std::string sourceLine;
  std::optional<uint32_t> unit;
  Stop stop = Stop::None;
  /// As they ended, or, if the process did not get that far, as they were detected.
  std::vector<FaultRecord> faults;
  /// Of what the program read back from the device.
  std::vector<std::string> digests;
  std::vector<std::string> data;
  /// Digests of the kernels' code.
  std::set<std::string> code;
  /// How the program may have got results that are not among those, by a key of the memory.
  std::map<std::string, std::string> unseenResults;
  /// Why the run cannot be part of a campaign.
  std::string obstacle;
  /// How the driver failed, which the guards are there to prevent.
  std::string breach;

  // From a survey.
  std::map<std::string, uint64_t> launches;
  std::vector<std::string> devices;
  uint32_t mostTurns = 0;
  double weight = 0;
  std::map<uint64_t, PlannedFault> planned;
};

void writeOrder(const std::filesystem::path& directory, const InjectionOrder& order);
/// Of all processes of the run. A trial's fault comes from each with a chance by its weight.
Findings readFindings(const std::filesystem::path& directory, uint64_t seed);

class Injector {
 public:
  /// Keeps its findings in memory.
  explicit Injector(FaultModel model) : order_{.model = model} {}
  /// Takes its order from the directory, and writes each finding there at once.
  explicit Injector(const std::filesystem::path& directory);

  /// Begins another run. Returns the findings of the last.
  Findings restart(InjectionOrder order);
  /// Changes with each restart.
  uint64_t runNumber() const { return runNumber_; }

  const InjectionOrder& order() const { return order_; }
  uint32_t process() const { return process_; }
  Injection variant() const;
  bool surveying() const { return !order_.surveyedTrials.empty(); }

  void noteFired(const std::string& site, std::optional<uint32_t> unit,
                 const std::string& sourceLine = "");
  /// Throws FaultContained.
  [[noreturn]] void noteStop(Stop stop);
  /// Throws an Error: no further fault may be injected into this device.
  [[noreturn]] void noteBreach(const DriverError& error);
  void noteFault(const FaultRecord& fault, bool resolvesLast);
  /// Data that has reached the program.
  void observe(std::span<const std::byte> bytes);
  /// These three matter only in a run without a fault.
  void noteCode(std::string_view bytes);
  /// `how` is a clause for the user.
  void noteUnseenResults(const std::string& key, const std::string& how);
  void noteResultsSeen(const std::string& key);
  /// Throws a UsageError, and keeps its text for the campaign.
  [[noreturn]] void refuse(const std::string& obstacle);
  /// Refuses unless the launch can do no harm, or the order allows it.
  void beforeUncontainedLaunch(const std::string& kernel, const std::string& reason, bool onCpu);

  void noteSurveyed(const std::string& kernel, const std::string& device, uint32_t turns);
  /// Moves each trial's fault here with the chance of `weight` among all so far, which leaves it in
  /// each place with a chance by that place's weight. `draw` completes a copy of `place`.
  void offer(const PlannedFault& place, double weight,
             const std::function<void(Dice&, PlannedFault&)>& draw);

 private:
  struct Finding;
  void note(const Finding& finding);

  InjectionOrder order_;
  uint64_t runNumber_ = 0;
  uint32_t process_ = 0;
  std::recursive_mutex mutex_;
  FileDescriptor file_;
  Findings findings_;
};

}  // namespace twofold
