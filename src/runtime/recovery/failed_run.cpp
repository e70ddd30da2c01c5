#include "runtime/recovery/failed_run.h"

#include <algorithm>

#include "manifest/control_block.h"

namespace twofold {
using namespace layout;
namespace {

constexpr const char* kOtherInputs =
    "a second run repeats neither replica of the first, so its inputs may not be intact";
constexpr const char* kAfterHashing =
    "the replicas computed the same stores but left different data, so one may have gone astray "
    "and damaged other data";
constexpr const char* kNotInBundle =
    "nothing shows that no store went astray, because the bundle lacks that form of the kernel; "
    "freeze it again";

}  // namespace

std::array<std::vector<std::byte>, 2> readBlock(Workbench& bench, Queue& queue,
                                                const PlannedArgument& argument, uint32_t block) {
  const size_t size = argument.region.range.size;
  const size_t offset = std::min<size_t>(block, blocksIn(size) - 1) * kBlockBytes;
  const ByteRange range{offset, std::min<size_t>(kBlockBytes, size - offset)};
  return {bench.read(queue, memoryOf(argument.regionMemory()), range),
          bench.read(queue, memoryOf(argument.mirror), range)};
}

FailedRun::FailedRun(Workbench& bench, const SubmittedLaunch& launch,
                     std::span<const uint32_t> slot) {
  const LaunchPlan& plan = launch.plan;
  Queue& queue = launch.verdicts().queue();
  if (const uint32_t argument = slot[kBadArgument] - 1;
      argument < plan.arguments.size() && plan.arguments[argument].compared) {
    argument_ = argument;
    block_ = ~slot[kFirstBadBlock];
    contents_ = readBlock(bench, queue, plan.arguments[argument], block_);
  }
  if (!plan.takesFingerprints()) return;
  struckAfterHashing_ = contents_[0] != contents_[1] && slot[kChunksAgreed] == plan.expected.chunks;
  primaryWasHeld_ = plan.shape.pairing == Pairing::Groups && plan.shape.storesPerHash <= 1 &&
                    slot[kTwinsMissed] == 0 && slot[kFirstDisputedGroup] != 0;
  // The checker has added up and zeroed the records that agreed, and left the others.
  const size_t chunks = plan.chunking.chunks;
  const std::vector<uint32_t> records =
      readWords(queue, *launch.site.records, size_t{launch.site.firstRecord} * kRecordWords,
                2 * chunks * kRecordWords);
  totals_.fill({slot[kAgreedValues], slot[kAgreedAddresses]});
  for (size_t record = 0; record < 2 * chunks; ++record) {
    Totals& totals = totals_.at(record / chunks);
    totals.values += records[record * kRecordWords + kValueSumLow];
    totals.addresses += records[record * kRecordWords + kAddressSum];
  }
}

std::string FailedRun::doubtAbout(Workbench& bench, const SubmittedLaunch& launch,
                                  std::span<const uint32_t> slot) const {
  const LaunchPlan& plan = launch.plan;
  Queue& queue = launch.verdicts().queue();
  if (argument_) {
    const std::vector<std::byte> now =
        readBlock(bench, queue, plan.arguments[*argument_], block_)[0];
    if (std::ranges::count(contents_, now) == 0) return kOtherInputs;
  }
  if (!plan.takesFingerprints()) return plan.lacksFingerprints ? kNotInBundle : "";
  if (struckAfterHashing_) return kAfterHashing;
  const Totals agreed{slot[kAgreedValues], slot[kAgreedAddresses]};
  if (std::ranges::count(totals_, agreed) == 0) return kOtherInputs;
  const bool shadowStores = std::ranges::any_of(
      plan.arguments, [](const PlannedArgument& each) { return each.written && each.mirrored; });
  const bool strayed = (!primaryWasHeld_ && totals_[0].addresses != agreed.addresses) ||
                       (shadowStores && totals_[1].addresses != agreed.addresses);
  return strayed ? "it wrote to other addresses than it should, and may have damaged other data"
                 : "";
}

}  // namespace twofold
