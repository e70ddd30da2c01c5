#include "report/sampling.h"

#include <algorithm>

#include "record/reason.h"

namespace twofold {

bool isNotSampled(const KernelRecord& kernel) {
  return kernel.reasonCode == nameOf(ReasonCode::NotSampled);
}

void WorkTotals::add(const KernelRecord& kernel) {
  const double time = kernel.seconds.value_or(0);
  const uint64_t draws = kernel.sampling.samples + kernel.sampling.skips;
  launches += kernel.launches;
  seconds += time;
  sampling += kernel.sampling;
  auto& [ofName, isTimed] = launchesAndWhetherTimed[kernel.name];
  ofName += kernel.launches;
  isTimed |= kernel.seconds.has_value();
  if (!kernel.unprotectedReason) {
    protectedLaunches += kernel.launches;
    protectedSeconds += time;
    sampleableSeconds += time;
  } else if (draws > 0) {
    sampleableSeconds +=
        time * (static_cast<double>(kernel.sampling.samples) / static_cast<double>(draws));
  } else if (isNotSampled(kernel)) {
    undrawnSeconds += time;
  }
}

bool WorkTotals::hasTime() const {
  constexpr uint64_t kLaunchesPerUntimed = 100;
  uint64_t untimed = 0;
  for (const auto& [name, known] : launchesAndWhetherTimed)
    untimed += known.second ? 0 : known.first;
  return seconds > 0 && untimed <= launches / kLaunchesPerUntimed;
}

double WorkTotals::comparedShare() const {
  if (launches == 0) return 0;
  // The whole is only an estimate, so the part can exceed it.
  return std::min(1.0, hasTime() ? (sampling.comparedSeconds + protectedSeconds) / seconds
                                 : static_cast<double>(compared()) / static_cast<double>(launches));
}

std::optional<double> WorkTotals::sampleableShare() const {
  if (!hasTime() || seconds <= undrawnSeconds) return std::nullopt;
  // The two sums round differently.
  constexpr double kRounding = 1e-9;
  const double share = sampleableSeconds / (seconds - undrawnSeconds);
  return share > 1 - kRounding ? 1 : share;
}

std::optional<double> WorkTotals::missedErrorRate() const {
  constexpr uint64_t kRuleOfThree = 3;
  if (conclusive() <= kRuleOfThree) return std::nullopt;
  return kRuleOfThree / static_cast<double>(conclusive());
}

WorkTotals totalsOf(const RunRecord& record) {
  WorkTotals totals;
  for (const KernelRecord& kernel : record.kernels) totals.add(kernel);
  return totals;
}

bool isSameDevice(const DeviceRecord& device, const std::string& name, const std::string& uuid) {
  return device.uuid == uuid && (!uuid.empty() || device.name == name);
}

std::vector<DeviceTotals> totalsByDevice(const RunRecord& record) {
  std::vector<DeviceTotals> totals;
  const auto entryOf = [&](const std::string& name, const std::string& uuid) -> DeviceTotals& {
    const auto known = std::ranges::find_if(
        totals, [&](const DeviceTotals& each) { return isSameDevice(each.device, name, uuid); });
    return known != totals.end() ? *known : totals.emplace_back(DeviceTotals{{name, uuid}});
  };
  for (const DeviceRecord& device : record.devices) {
    DeviceRecord& known = entryOf(device.name, device.uuid).device;
    if (known.pciAddress.empty()) known = device;
  }
  for (const KernelRecord& kernel : record.kernels)
    entryOf(kernel.device, kernel.deviceUuid).work.add(kernel);
  for (const FaultRecord& fault : record.faults) entryOf(fault.device, fault.deviceUuid);
  return totals;
}

std::optional<double> overheadOf(const RunOutcome& outcome) {
  if (!outcome.elapsedSeconds || *outcome.elapsedSeconds <= 0) return std::nullopt;
  double most = 0;
  for (const DeviceTotals& totals : totalsByDevice(outcome.record))
    most = std::max(most, totals.work.sampling.overheadSeconds);
  return most / *outcome.elapsedSeconds;
}

}  // namespace twofold
