#include "runtime/launch/logging.h"

#include <algorithm>

#include "device/clock.h"
#include "manifest/control_block.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kPageBytes = layout::kLogPageWords * sizeof(uint32_t);
constexpr size_t kFewestPages = (size_t{32} << 20) / kPageBytes;
constexpr size_t kMostPages = (size_t{4} << 30) / kPageBytes;

[[noreturn]] void refuse(const LaunchPlan& plan, const std::string& more) {
  Reason reason = *plan.kernel->rewritten()->whyItVaries;
  reason.text += "; " + more;
  throw Unprotectable(reason);
}

// CUB's scans, sorts and selections wait only for blocks that started before their own.
bool looksBack(const ProgramKernel& kernel) {
  const std::string& name = kernel.name();
  return name.starts_with("cub::") ||
         (name.starts_with("thrust::") && name.find("cuda_cub::") != name.npos);
}

size_t pagesFor(const LaunchPlan& plan, const DeviceInfo& device) {
  constexpr size_t kUsualPagesPerThread = 4;
  constexpr size_t kManyPagesPerThread = 128;
  // A pass of a sort logs each key several times, as it goes through shared memory.
  constexpr size_t kBytesPerWrittenByte = 12;
  // The more units contend for a word, the more often a compare-and-swap is tried again.
  constexpr size_t kPagesPerContendingUnit = (size_t{8} << 20) / kPageBytes;
  const size_t threads = volume(plan.originalGrid.global);
  size_t written = 0;
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.written) written = std::max(written, argument.region.range.size);
  }
  size_t pages = std::clamp(written * kBytesPerWrittenByte / kPageBytes,
                            threads * kUsualPagesPerThread, threads * kManyPagesPerThread);
  if (std::ranges::any_of(plan.variant->manifest.arguments, [](const ArgumentInfo& each) {
        return each.atomic && each.orderDependent;
      }))
    pages += std::min<size_t>(device.units * kPagesPerContendingUnit, threads * threads);
  return std::min(std::max(pages, kFewestPages) * plan.kernel->rewritten()->logGrowth, kMostPages);
}

// Blocks are begun in their order, one to a ticket. That serves a grid that was too large to be
// resident at once anyway. Any other must be resident on the primary's side.
void cutForWaits(LaunchPlan& plan, const DeviceInfo& device, Units& units) {
  constexpr size_t kMostChunks = size_t{1} << 20;
  constexpr uint32_t kLongPatienceInMicroseconds = 2'000'000;
  Chunking& chunking = plan.chunking;
  const size_t groups = volume(chunking.groups);
  const size_t items = volume(plan.groupSize);
  if (groups > kMostChunks) refuse(plan, "it has too many blocks for a record each");
  chunking.groupsPerChunk = 1;
  chunking.chunks = static_cast<uint32_t>(groups);
  if (looksBack(*plan.kernel)) return;
  plan.log.mayWaitForProgram = true;
  if (groups > mostResidentGroups(items, device)) return;
  const size_t perUnit =
      plan.variant->code->groupsPerUnit(items, plan.originalGrid.sharedBytes).value_or(0);
  const std::vector<uint32_t> sides = units.sides();
  const auto primaryUnits = static_cast<size_t>(
      std::ranges::count(units.goodUnits(), 0U, [&](uint32_t unit) { return sides.at(unit); }));
  // Groups that land on a unit without a side leave at once, and so would all that follow them.
  const bool hasIdleUnits = std::ranges::any_of(std::span(sides).first(device.units),
                                                [](uint32_t side) { return side > 1; });
  if (groups > perUnit * primaryUnits || hasIdleUnits)
    refuse(plan, "its blocks may all need to be resident, and half of the GPU does not hold them");
  chunking.residentGroups = perUnit * device.units;
  plan.log.lead = chunking.chunks;
  plan.log.patience = kLongPatienceInMicroseconds * clockTicksPerMicrosecond(device);
}

}  // namespace

Logging loggingFor(const LaunchPlan& plan, const KernelManifest& manifest) {
  if (manifest.mayWait && !looksBack(*plan.kernel)) {
    if (std::ranges::any_of(plan.arguments, &PlannedArgument::isSharedWithHost))
      refuse(plan, "it gets memory that the host can change");
    // Elsewhere, giving up on a launch would wait for it, to free its memory.
    if (plan.heap.size == 0) refuse(plan, "only 'twofold run' protects such a kernel");
    return Logging::AllLoads;
  }
  const auto isWrittenUnseen = [&](const PlannedArgument& input) {
    return input.read && !input.written &&
           std::ranges::any_of(plan.arguments, [&](const PlannedArgument& output) {
             return output.written && output.region.overlaps(input.region);
           });
  };
  return std::ranges::any_of(std::span(plan.arguments).first(manifest.arguments.size()),
                             isWrittenUnseen)
             ? Logging::AllLoads
             : Logging::Varying;
}

void planLog(LaunchPlan& plan, const DeviceInfo& device, Units& units) {
  constexpr uint32_t kPatienceInMicroseconds = 10'000;
  plan.log.patience = kPatienceInMicroseconds * clockTicksPerMicrosecond(device);
  if (plan.variant->manifest.mayWait) cutForWaits(plan, device, units);
  plan.log.pages = static_cast<uint32_t>(pagesFor(plan, device));
  plan.log.bytes = plan.log.pages * kPageBytes +
                   plan.chunking.chunks * volume(plan.groupSize) * sizeof(uint32_t);
}

void turnToLog(LaunchPlan& plan, const DeviceInfo& device, Units& units, const Mirrors& mirrors) {
  LaunchPlan logged = plan;
  logged.shape = {.plantFault = plan.shape.plantFault,
                  .logging = loggingFor(plan, plan.variant->manifest)};
  logged.mirrorsAnInput = logged.watchesRecords = logged.mayRace = logged.canTurnToLog = false;
  logged.strategy.comparison = Comparison::Fingerprints;
  logged.expected.blocks = 0;
  for (PlannedArgument& argument : logged.arguments)
    argument.compared = argument.refreshesAtomics = false;
  placeItself(logged, device);
  planLog(logged, device, units);
  logged.log.memory = mirrors.logFor(nullptr, logged.log.bytes);
  plan = std::move(logged);
}

Reason noteOverflow(const LaunchPlan& plan) {
  constexpr size_t kGrowth = 16;
  RewrittenKernel& kernel = *plan.kernel->rewritten();
  if (plan.log.pages < kMostPages) {
    kernel.logGrowth = std::min(kernel.logGrowth * kGrowth, kMostPages / kFewestPages);
    return {ReasonCode::NoMemory,
            "its log of varying values overflowed; later launches get a larger one"};
  }
  kernel.whyNotLogged = {ReasonCode::NoMemory, "its varying values do not fit into a log of 4 GiB"};
  return *kernel.whyNotLogged;
}

}  // namespace twofold
