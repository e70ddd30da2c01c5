#include "runtime/launch/enqueue_replicas.h"

#include <algorithm>
#include <bit>

#include "runtime/kernels/argument_list.h"

namespace twofold {
namespace {

constexpr uint32_t kNoReplica = 2;

struct Binding {
  const LaunchPlan* plan;
  const LaunchSite* site;
  CommandObserver* observer;
  uint32_t replica = 0;
  uint32_t watchArgument = 0;
  uint64_t watchOffset = 0;
};

// The shadow starts half-way through the slowest dimension that has more than one group.
size_t groupStagger(const Binding& binding, size_t dimension) {
  const Extent& groups = binding.plan->chunking.groups;
  for (size_t slower = dimension + 1; slower < 3; ++slower) {
    if (groups.at(slower) > 1) return 0;
  }
  return binding.replica * groups.at(dimension) / 2;
}

void appendValueOf(const ExtraParameter& parameter, const Binding& binding,
                   DeviceArguments& arguments) {
  const auto word = [&](size_t value) { append(arguments, static_cast<uint32_t>(value)); };
  const LaunchPlan& plan = *binding.plan;
  const Chunking& chunking = plan.chunking;
  switch (parameter.kind) {
    case Parameter::Control: return append(arguments, binding.site->control);
    case Parameter::Records: return append(arguments, binding.site->records);
    case Parameter::FirstRecord: return word(binding.site->firstRecord);
    case Parameter::Watches: return word(plan.watchesRecords ? 1 : 0);
    case Parameter::Slot: return word(binding.site->slot);
    case Parameter::Epoch: return word(binding.site->epoch);
    case Parameter::Replica: return word(binding.replica);
    case Parameter::GroupCount: return word(chunking.groups.at(parameter.index));
    case Parameter::GroupTotal: return word(volume(chunking.groups));
    case Parameter::ChunkSize: return word(chunking.groupsPerChunk);
    case Parameter::ChunkShift: return word(std::countr_zero(chunking.groupsPerChunk));
    case Parameter::ChunkCount: return word(chunking.chunks);
    case Parameter::ChunkStagger: return word(plan.stagger ? chunking.chunks / 2 : 0);
    case Parameter::GroupStagger: return word(groupStagger(binding, parameter.index));
    case Parameter::Twin: return append(arguments, plan.arguments.at(parameter.index).twin);
    case Parameter::ShadowStores: return word(plan.arguments.at(parameter.index).mirrored ? 1 : 0);
    case Parameter::LocalBytes: {
      const auto* local = std::get_if<LocalBytes>(&plan.arguments.at(parameter.index).value);
      return word(local ? local->size : 0);
    }
    case Parameter::OffsetInRegion:
      return append(arguments, uint64_t{plan.arguments.at(parameter.index).offsetInRegion()});
    case Parameter::RegionBytes:
      return append(arguments, uint64_t{plan.arguments.at(parameter.index).region.range.size});
    case Parameter::FaultReplica:
      return word(plan.faultIsSpent ? kNoReplica : plan.fault->replica.value_or(kAnywhere));
    case Parameter::FaultUnit: return word(plan.fault->unit.value_or(kAnywhere));
    case Parameter::FaultGroup: return word(plan.fault->group.value_or(kAnywhere));
    case Parameter::FaultBit: return word(plan.fault->bit);
    case Parameter::FaultRepeats: return word(plan.fault->permanent ? 1 : 0);
    case Parameter::WatchArgument: return word(binding.watchArgument);
    case Parameter::WatchOffset: return append(arguments, binding.watchOffset);
    case Parameter::HeapBase: return append(arguments, uint64_t{plan.heap.offset});
    case Parameter::HeapBytes: return append(arguments, uint64_t{plan.heap.size});
    case Parameter::Mail: return append(arguments, binding.site->mail);
    case Parameter::FirstMailbox: return word(plan.mail.firstMailbox);
    case Parameter::Mailboxes: return word(plan.mail.mailboxes);
    case Parameter::Patience:
      return word(plan.shape.logs() ? plan.log.patience : plan.mail.patience);
    case Parameter::Log: return append(arguments, plan.log.memory);
    case Parameter::LogPages: return word(plan.log.pages);
    case Parameter::Lead: return word(plan.log.lead);
    default: break;
  }
  throw Unprotectable(ReasonCode::CompilerFailed,
                      "its manifest asks for a parameter that this version does not know");
}

void addObserversArguments(const KernelManifest& manifest, const Binding& binding,
                           DeviceArguments& arguments) {
  const LaunchPlan& plan = *binding.plan;
  DeviceArguments inReach;
  for (const PlannedArgument& argument : plan.arguments) {
    if (!manifest.followsPointers || !argument.region) continue;
    inReach.push_back(argument.regionMemory());
    inReach.push_back(argument.mirror);
  }
  binding.observer->extend(manifest, arguments, binding.replica, inReach);
}

DeviceArguments argumentsFor(const BuiltVariant* variant, const Binding& binding) {
  std::span own(binding.plan->arguments);
  bool passTwins = binding.replica == 1;
  DeviceArguments arguments;
  if (variant) {
    const KernelManifest& manifest = variant->manifest;
    own = own.first(manifest.arguments.size());
    passTwins = passTwins && std::ranges::count(manifest.extraParameters, Parameter::Twin,
                                                &ExtraParameter::kind) == 0;
    arguments.reserve(own.size() + manifest.extraParameters.size());
  }
  for (const PlannedArgument& argument : own) {
    arguments.push_back(passTwins ? argument.twin : argument.value);
  }
  if (!variant) return arguments;
  for (const ExtraParameter& parameter : variant->manifest.extraParameters) {
    if (parameter.kind < Parameter::InjectionBlock) appendValueOf(parameter, binding, arguments);
  }
  if (arguments.size() != own.size() + variant->manifest.extraParameters.size())
    addObserversArguments(variant->manifest, binding, arguments);
  return arguments;
}

Grid fullGrid(const LaunchPlan& plan) {
  Grid grid = plan.originalGrid;
  grid.local = plan.launchedGroupSize();
  if (plan.shape.pairsLanes()) grid.global[0] *= 2;
  return grid;
}

Grid residentGrid(const LaunchPlan& plan) {
  Grid grid = fullGrid(plan);
  grid.global = plan.groupSize;
  grid.global[0] *= plan.chunking.residentGroups;
  return grid;
}

}  // namespace

void enqueueReplicas(Queue& queue, const LaunchPlan& plan, const LaunchSite& site,
                     CommandObserver& observer) {
  const auto arguments = [&](uint32_t replica) {
    return argumentsFor(plan.variant, {&plan, &site, &observer, replica});
  };
  const auto launchOne = [&](uint32_t replica, const Grid& grid) {
    if (plan.variant) {
      queue.launch(*plan.variant->code, arguments(replica), grid);
    } else {
      queue.launch(plan.kernel->rewritten()->original(), arguments(replica), plan.originalGrid);
    }
  };
  if (plan.work) return plan.work->enqueue(queue, {arguments(0), arguments(1)});
  if (plan.mail.bytes != 0) queue.zero(*site.mail, 0, plan.mail.bytes);
  const Placing placing = plan.strategy.placing;
  const bool selfPlaced = placing == Placing::SelfPlaced;
  const Grid grid = selfPlaced ? residentGrid(plan) : fullGrid(plan);
  observer.begin(
      queue,
      {.launch = site.launch, .grid = grid, .chunks = selfPlaced ? plan.chunking.chunks : 0});
  if (placing == Placing::Partitions) {
    queue.launchOnPartitions(*plan.variant->code, {arguments(0), arguments(1)}, grid);
  } else {
    if (placing == Placing::Unplaced && plan.hasShadow()) launchOne(1, grid);
    launchOne(0, grid);
  }
  observer.end(queue);
}

void enqueueLocator(Queue& queue, const LaunchPlan& plan, const LaunchSite& site, uint32_t argument,
                    uint64_t offset, CommandObserver& observer) {
  const BuiltVariant& locator = plan.kernel->rewritten()->variant(kLocator, plan.groupSize);
  if (const auto& surrounding = plan.arguments.at(argument).surrounding) {
    offset += surrounding->address();
  }
  LaunchPlan onGrid = plan;
  onGrid.chunking = chunkForGrid(plan.chunking.groups);
  observer.begin(queue, {.grid = fullGrid(plan)});
  queue.launch(*locator.code,
               argumentsFor(&locator, {&onGrid, &site, &observer, 1, argument, offset}),
               fullGrid(plan));
}

}  // namespace twofold
