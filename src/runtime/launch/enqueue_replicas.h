// Turns a plan into launches of the kernel's replicas.
#pragma once

#include "runtime/launch/launch_plan.h"

namespace twofold {

/// If it throws, the primary replica was not enqueued.
void enqueueReplicas(Queue& queue, const LaunchPlan& plan, const LaunchSite& site,
                     CommandObserver& observer);

/// Runs the shadow again on its mirrors, so that the group that writes a byte reports itself.
void enqueueLocator(Queue& queue, const LaunchPlan& plan, const LaunchSite& site, uint32_t argument,
                    uint64_t offset, CommandObserver& observer);

}  // namespace twofold
