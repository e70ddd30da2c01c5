#include "runtime/launch/launch_plan.h"

#include "support/text.h"

namespace twofold {

std::string LaunchPlan::argumentName(size_t index) const {
  if (work) return formatted("operand {}", index);
  const std::vector<ArgumentInfo>& own = kernel->rewritten()->manifest({}).arguments;
  return index < own.size() ? own[index].name : "an allocation in its reach";
}

Reason refusedByDriver(const DriverError& error) {
  return {ReasonCode::DriverFailed,
          formatted("the driver refuses the protected launch ({})", error.what())};
}

void placeItself(LaunchPlan& plan, const DeviceInfo& device) {
  Variant shape = plan.shape;
  shape.wrapping = Wrapping::SelfPlaced;
  shape.twinInputs |= plan.mirrorsAnInput;
  shape.stagger = false;
  plan.variant = &plan.kernel->rewritten()->variant(shape, plan.groupSize);
  plan.shape = shape;
  plan.strategy.placing = Placing::SelfPlaced;
  plan.expected.selfPlaced = true;
  plan.chunking.residentGroups =
      chunkForSelfPlacement(plan.chunking.groups, volume(plan.groupSize), device).residentGroups;
}

}  // namespace twofold
