#include "screen/screen.h"

#include <algorithm>
#include <numeric>
#include <random>

#include <twofold/error.h>

namespace twofold::screen {
namespace {

using Clock = std::chrono::steady_clock;

// Short enough to share a GPU with a display.
constexpr Seconds kRoundTime{0.01};
// A busy core may sleep through a short launch.
constexpr Seconds kRoundTimeForMissedUnits{0.1};

class Screen {
 public:
  Screen(Device& device, const Request& request)
      : device_(&device), request_(&request), seeds_(request.seed), result_{device.info()} {
    for (const Work& work : allWork()) {
      result_.work.push_back({.name = work.name,
                              .unavailable = whyUnavailable(work, device.info()),
                              .hasKnownAnswer = work.knownAnswer != nullptr});
    }
    exercises_.resize(result_.work.size());
    // An error may spoil the device for all that follows, so work that only some GPUs have comes
    // last.
    order_.resize(exercises_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [](size_t index) {
      return std::pair(std::max(allWork()[index].needs, Needs::Doubles), index);
    });
  }

  DeviceResult run() {
    const auto always = [](const WorkResult&) { return true; };
    const auto whileMissing = [&](const WorkResult& work) {
      return result_.device.hasUnitIds() && work.unexplainedRounds == 0 &&
             result_.missedUnits(work);
    };
    // The first round builds the kernels, which is no time spent testing.
    runRound(kRoundTime, always);
    const Clock::time_point start = Clock::now();
    while (Clock::now() - start < request_->duration && runRound(kRoundTime, always)) {
    }
    const Clock::time_point end = Clock::now();
    while (Clock::now() - end < request_->grace &&
           runRound(kRoundTimeForMissedUnits, whileMissing)) {
    }
    result_.seconds = Seconds(Clock::now() - start).count();
    return result_;
  }

 private:
  /// False if no work was left to run.
  bool runRound(Seconds aim, const std::function<bool(const WorkResult&)>& wanted) {
    bool ran = false;
    for (const size_t index : order_) {
      WorkResult& work = result_.work[index];
      if (!work.unavailable.empty() || !work.error.empty() || !wanted(work)) continue;
      try {
        record(exerciseOf(index).run(seeds_(), aim), work);
        ran = true;
      } catch (const DriverError& error) {
        work.error = *error.what() != '\0' ? error.what() : "the driver refused it";
      }
    }
    return ran;
  }

  Exercise& exerciseOf(size_t index) {
    if (exercises_[index]) return *exercises_[index];
    const Work& work = allWork()[index];
    const std::string code = programFor(work, device_->info());
    std::unique_ptr<DeviceProgram>& program = programs_[code];
    if (!program) program = device_->build(code, {});
    return exercises_[index].emplace(*device_, *program, work, request_->fault);
  }

  void record(const Round& round, WorkResult& work) {
    const Judgement judgement = judge(round.groups, round.knownAnswer, round.blamesUnits);
    result_.seenUnits.insert(round.seenUnits.begin(), round.seenUnits.end());
    ++work.rounds;
    work.unexplainedRounds += judgement.unexplained ? 1 : 0;
    for (const auto& [unit, tally] : judgement.units) {
      UnitTally& total = work.units[unit];
      if (tally.wrong != 0 && total.wrong == 0 && request_->onDisagreement)
        request_->onDisagreement(unit, work.name);
      total.groups += tally.groups;
      total.wrong += tally.wrong;
    }
  }

  Device* device_;
  const Request* request_;
  std::mt19937_64 seeds_;
  DeviceResult result_;
  std::map<std::string, std::unique_ptr<DeviceProgram>> programs_;
  std::vector<std::optional<Exercise>> exercises_;
  std::vector<size_t> order_;
};

}  // namespace

DeviceResult screenDevice(Device& device, const Request& request) {
  return Screen(device, request).run();
}

std::vector<AvailableDevice> physicalDevices(const std::vector<AvailableDevice>& devices) {
  std::vector<AvailableDevice> physical;
  for (const AvailableDevice& device : devices) {
    const auto same = std::ranges::find_if(physical, [&](const AvailableDevice& other) {
      // A driver that gives two devices one UUID must not hide the second.
      return !device.info.uuid.empty() && other.info.uuid == device.info.uuid &&
             other.info.driver != device.info.driver;
    });
    if (same == physical.end()) {
      physical.push_back(device);
    } else if (device.info.language == Language::Ptx) {
      *same = device;
    }
  }
  std::vector<AvailableDevice> gpusFirst;
  for (const bool isCpu : {false, true}) {
    std::ranges::copy_if(physical, std::back_inserter(gpusFirst),
                         [&](const AvailableDevice& device) { return device.info.isCpu == isCpu; });
  }
  return gpusFirst;
}

}  // namespace twofold::screen
