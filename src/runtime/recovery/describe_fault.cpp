#include "runtime/recovery/describe_fault.h"

#include <algorithm>

#include "manifest/control_block.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/recovery/failed_run.h"
#include "support/text.h"

namespace twofold {
using namespace layout;
namespace {

std::array<uint32_t, 2> groupsOfChunk(const Chunking& chunking, uint32_t chunk) {
  const size_t first = size_t{chunk} * chunking.groupsPerChunk;
  const size_t end = std::min(first + chunking.groupsPerChunk, volume(chunking.groups));
  return {static_cast<uint32_t>(first), static_cast<uint32_t>(end - 1)};
}

ReplicaUnits unitsOfChunk(Queue& queue, const LaunchPlan& plan, const LaunchSite& site,
                          uint32_t chunk) {
  ReplicaUnits units;
  for (size_t replica = 0; replica < 2; ++replica) {
    const size_t first = (site.firstRecord + replica * plan.chunking.chunks + chunk) * kRecordWords;
    const std::vector<uint32_t> record = readWords(queue, *site.records, first, kRecordWords);
    const auto [low, high] = std::minmax(record[kFirstUnit], record[kLastUnit]);
    units.at(replica) = low == high ? std::vector{low} : std::vector{low, high};
  }
  return units;
}

size_t firstDifferingByte(Workbench& bench, Queue& queue, const PlannedArgument& argument,
                          uint32_t block) {
  const auto [original, mirror] = readBlock(bench, queue, argument, block);
  const auto same = std::ranges::mismatch(original, mirror).in1 - original.begin();
  return size_t{block} * kBlockBytes + static_cast<size_t>(same) % original.size();
}

std::optional<uint32_t> groupThatWrites(Workbench& bench, Queue& queue, const LaunchPlan& plan,
                                        uint32_t argument, size_t offset) {
  const LaunchSite& site = bench.freshSite(queue);
  enqueueLocator(queue, plan, site, argument, offset, bench.checker.observer());
  const uint32_t group = readWords(queue, *site.control, site.slot + kWatchedGroup, 1).front();
  return group - 1 < volume(plan.chunking.groups) ? std::optional(group - 1) : std::nullopt;
}

std::string placeText(const Fault& fault) {
  std::string text;
  if (fault.groups) {
    const auto [first, last] = *fault.groups;
    text +=
        first == last ? formatted(", group {}", first) : formatted(", groups {}-{}", first, last);
  }
  for (size_t replica = 0; replica < 2; ++replica) {
    const std::vector<uint32_t>& units = fault.units.at(replica);
    if (units.empty()) continue;
    text += formatted(", replica {} on unit{} {}", replica, units.size() > 1 ? "s" : "",
                      describeRanges(units));
  }
  return text;
}

// Fills in the groups and units as far as it gets, and says what differs.
void locateMismatch(Workbench& bench, Queue& queue, const LaunchPlan& plan, const LaunchSite& site,
                    std::span<const uint32_t> slot, Fault& fault) {
  // The checker itself may be what is faulty.
  uint32_t chunk = std::min(~slot[kFirstBadChunk], plan.chunking.chunks - 1);
  if (slot[kFirstDisputedGroup] != 0) {
    fault.description = "the twins disagreed about a store, which was not committed";
    const uint32_t group = ~slot[kFirstDisputedGroup];
    if (group < volume(plan.chunking.groups)) fault.groups = {group, group};
  } else if (slot[kChunksDiffering] != 0 && slot[kBadArgument] == 0) {
    fault.description =
        formatted("the replicas wrote different {} in {} of {}",
                  slot[kChunksMisaddressed] != 0 ? "addresses" : "values", slot[kChunksDiffering],
                  counted(plan.chunking.chunks, "chunk", "chunks"));
    fault.groups = groupsOfChunk(plan.chunking, chunk);
  } else {
    const uint32_t argument = slot[kBadArgument] - 1;
    if (argument >= plan.arguments.size() || !plan.arguments[argument].compared) return;
    if (plan.work) {
      const size_t first = size_t{~slot[kFirstBadBlock]} * kBlockBytes;
      fault.description = formatted("the replicas' copies differ in {}, first within bytes {}-{}",
                                    plan.argumentName(argument), first, first + kBlockBytes - 1);
      return;
    }
    const size_t offset =
        firstDifferingByte(bench, queue, plan.arguments.at(argument), ~slot[kFirstBadBlock]);
    fault.description = formatted("the replicas' copies of {} differ at byte {}",
                                  plan.argumentName(argument), offset);
    const auto group = groupThatWrites(bench, queue, plan, argument, offset);
    if (!group) return;
    fault.groups = {*group, *group};
    chunk = *group / plan.chunking.groupsPerChunk;
  }
  // On a partition only a chunk's first group is recorded, so the whole side is named.
  const bool chunkIsExact = plan.expected.selfPlaced || plan.chunking.groupsPerChunk == 1;
  if (plan.expected.disjointUnits && chunkIsExact)
    fault.units = unitsOfChunk(queue, plan, site, chunk);
}

// `locate` may say more of a mismatch.
Fault describe(const SubmittedLaunch& launch, const Judgement& judgement,
               const std::function<void(Fault&)>& locate) {
  const LaunchPlan& plan = launch.plan;
  const std::span<const uint32_t> slot = judgement.slot;
  if (judgement.verdict == Verdict::Malformed) {
    return launch.describeFailure(formatted("{} of {} did not run exactly once in each replica",
                                            slot[kChunksMalformed],
                                            counted(plan.chunking.chunks, "chunk", "chunks")));
  }
  if (judgement.verdict == Verdict::Unchecked)
    return launch.describeFailure("the comparator did not confirm all of it");
  if (judgement.verdict != Verdict::Mismatch) return launch.describeFailure("a replica never ran");
  Fault fault{
      .kernel = plan.kernel->name(), .launch = plan.number, .description = "the replicas differ"};
  if (plan.work) fault.units = plan.work->units;
  if (plan.expected.disjointUnits) {
    const auto masks = slot.subspan(kUnitMasks);
    fault.units = {unitsInMask(masks.first(masks.size() / 2)),
                   unitsInMask(masks.last(masks.size() / 2))};
  }
  locate(fault);
  fault.description =
      formatted("mismatch in {}{}: {}", launch.describe(), placeText(fault), fault.description);
  return fault;
}

}  // namespace

Fault describeVerdict(const SubmittedLaunch& launch, const Judgement& judgement) {
  return describe(launch, judgement, [](Fault&) {});
}

Fault describeAndLocate(Workbench& bench, const SubmittedLaunch& launch,
                        const Judgement& judgement) {
  return describe(launch, judgement, [&](Fault& fault) {
    try {
      locateMismatch(bench, launch.verdicts().queue(), launch.plan, launch.site, judgement.slot,
                     fault);
    } catch (const std::exception& error) {
      fault.description += formatted(" (not located further: {})", error.what());
    }
  });
}

}  // namespace twofold
