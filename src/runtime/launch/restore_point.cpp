#include "runtime/launch/restore_point.h"

#include <algorithm>

#include "manifest/control_block.h"

namespace twofold {

size_t RestorePoint::placeOf(const Region& region) const {
  const auto found =
      std::ranges::find_if(places, [&](const Place& each) { return each.is(region); });
  return static_cast<size_t>(found - places.begin());
}

void RestorePoint::overlookWritesOf(const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region || !argument.written) continue;
    for (Place& place : places)
      place.writes += place.allocation.lock() == argument.region.allocation ? 1 : 0;
  }
}

// The program's buffers stay in the plan, since releasing one can call the program back.
void RestorePoint::add(LaunchPlan& plan, std::span<const uint32_t> slot) {
  std::vector<PlannedArgument> arguments = std::exchange(plan.arguments, {});
  PastLaunch& launch = launches.emplace_back(PastLaunch{plan});
  launch.totals = {slot[layout::kAgreedValues], slot[layout::kAgreedAddresses]};
  launch.plan.restorePoint = nullptr;
  launch.plan.saves.clear();
  launch.plan.log.memory = nullptr;
  launch.arguments.reserve(arguments.size());
  for (PlannedArgument& argument : arguments) {
    if (argument.region) {
      launch.arguments.emplace_back(Pointer{placeOf(argument.region), argument.offsetInRegion()});
    } else {
      launch.arguments.emplace_back(std::move(argument.value));
    }
  }
  plan.arguments = std::move(arguments);
}

}  // namespace twofold
