#include "runtime/units/units.h"

#include <algorithm>
#include <numeric>

#include "manifest/control_block.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/units/probes.h"
#include "runtime/units/sides.h"
#include "support/text.h"

namespace twofold {
namespace {

[[noreturn]] void refuse(const std::string& why) {
  throw Unprotectable(ReasonCode::NoPlacement, why);
}

}  // namespace

Units::Units(Device& device, KernelStore& store, const Options& options, Quarantine& quarantine,
             const Recorder& recorder)
    : device_(&device),
      store_(&store),
      options_(&options),
      quarantine_(&quarantine),
      recorder_(&recorder) {
  reloadQuarantine();
  if (quarantined_.empty()) return;
  recorder.note(
      formatted("protected launches, and no others, keep off the quarantined units of {}: {}",
                device.info().name, describeRanges({quarantined_.begin(), quarantined_.end()})));
  const DeviceInfo& info = device.info();
  const uint32_t end =
      info.target.architecture == Architecture::Nvidia ? info.units : info.unitLimit;
  if (const auto absent = quarantined_.lower_bound(end); absent != quarantined_.end()) {
    recorder.note(formatted("the quarantine list names units that {} does not have: {}", info.name,
                            describeRanges({absent, quarantined_.end()})));
  }
}

Placing Units::placingFor(Scheme scheme) {
  if (scheme == Scheme::None || scheme == Scheme::Twice) return Placing::Unplaced;
  if (isMultithreading(scheme)) {
    if (hasQuarantine()) refuse("it would run on a quarantined unit");
    return pairsLanes(scheme) ? Placing::PairedLanes : Placing::SelfPlaced;
  }
  const DeviceInfo& info = device_->info();
  if (info.units < 2) {
    refuse(
        "the device has one compute unit, so replicas cannot be kept apart; "
        "--scheme twice still finds transient faults");
  }
  // Not Unprotectable: the program would then run on the bad unit, unchecked.
  if (!hasSpareUnits()) {
    throw UsageError(
        formatted("with its quarantined units left out, {} has no spare unit to keep "
                  "the replicas apart",
                  info.name));
  }
  const Placement placement = options_->placement;
  const bool mustPlaceItself = options_->split == Split::Gpc || hasQuarantine();
  const bool prefersPartitions =
      !mustPlaceItself && (placement == Placement::Automatic ? info.isCpu || !info.hasUnitIds()
                                                             : placement == Placement::Partition);
  if (prefersPartitions && device_->hasPartitions()) return Placing::Partitions;
  if (placement == Placement::Partition && !mustPlaceItself)
    refuse("the device cannot be partitioned; try --placement self");
  if (options_->split == Split::Gpc && sideTable().empty())
    refuse("the device's GPCs cannot be found; --split gpc needs CUDA on Hopper or later");
  if (!info.hasUnitIds()) {
    refuse(
        "Twofold cannot read this device's unit ids, so replicas cannot be kept "
        "apart; --scheme twice still finds transient faults");
  }
  return Placing::SelfPlaced;
}

std::vector<uint32_t> Units::goodUnits() {
  const DeviceInfo& info = device_->info();
  // Elsewhere ids are sparse, and counting from 0 could put every real unit on one side.
  const bool dense = info.isCpu || info.target.architecture == Architecture::Nvidia;
  if (all_.empty() && !dense && info.hasUnitIds()) {
    all_ = probeUnits(*device_, *store_);
  } else if (all_.empty()) {
    all_.resize(std::min(info.units, info.unitLimit));
    std::iota(all_.begin(), all_.end(), 0);
  }
  std::vector<uint32_t> good;
  std::ranges::set_difference(all_, quarantined_, std::back_inserter(good));
  return good;
}

const std::vector<uint32_t>& Units::sideTable() {
  if (sides_) return *sides_;
  std::vector<uint32_t> table = options_->split == Split::Gpc ? splitGpcs(device_->findGpcs())
                                                              : splitUnits(*device_, goodUnits());
  for (const uint32_t unit : quarantined_) {
    if (unit < table.size()) table[unit] = layout::kSideExcluded;
  }
  return sides_.emplace(std::move(table));
}

std::vector<uint32_t> Units::sides() { return sideTable(); }

bool Units::hasSpareUnits() {
  if (!hasQuarantine() || sideTable().empty()) return true;
  const std::vector<uint32_t> good = goodUnits();
  const std::vector<uint32_t>& table = sideTable();
  const auto sideOf = [&](uint32_t unit) { return table.at(unit); };
  return std::ranges::count(good, 0U, sideOf) != 0 && std::ranges::count(good, 1U, sideOf) != 0;
}

void Units::quarantine(uint32_t unit, const std::string& reason) {
  const bool isPlanted =
      !options_->fault.empty() && parseFaultSpec(options_->fault).mayMakeBad(unit);
  try {
    quarantine_->add(device_->info(), unit, isPlanted ? reason + ", as --fault asked" : reason);
  } catch (const UsageError& error) {
    recorder_->note(error.what());
  }
  reloadQuarantine();
}

void Units::reloadQuarantine() {
  std::set<uint32_t> units = quarantine_->unitsOf(device_->info());
  if (units == quarantined_) return;
  quarantined_ = std::move(units);
  sides_.reset();
  ++sidesVersion_;
}

}  // namespace twofold
