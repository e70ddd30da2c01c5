#include "report/watch_summary.h"

#include <algorithm>
#include <cmath>

#include "report/kernel_groups.h"
#include "report/phrases.h"
#include "report/sampling.h"
#include "support/text.h"

namespace twofold {
namespace {

// Rounded towards the larger rate, so that it stays a bound.
std::string oneIn(double rate) {
  const auto launches = static_cast<uint64_t>(std::floor(1 / rate + 1e-9));
  return launches >= 2 ? formatted("1 launch in {}", launches)
                       : describeShare(rate) + " of launches";
}

std::string describeMissedErrors(const RunRecord& record) {
  std::vector<DeviceTotals> devices = totalsByDevice(record);
  std::erase_if(devices, [](const DeviceTotals& each) { return each.work.launches == 0; });
  const auto rate = totalsOf(record).missedErrorRate();
  if (!rate) return "the samples are too few to say how many errors they could have missed";
  std::string text =
      formatted("errors in up to {} could have been missed (95% bound)", oneIn(*rate));
  if (devices.size() < 2) return text;
  // A fault belongs to one device, which the samples of the others say nothing about.
  const auto rateOf = [](const DeviceTotals& each) {
    return each.work.missedErrorRate().value_or(1);
  };
  const double worst = rateOf(std::ranges::max(devices, {}, rateOf));
  return formatted("{}; on the least sampled of {} devices, {}", text, devices.size(),
                   worst < 1 ? "up to " + oneIn(worst) : "any number");
}

std::string describeSampleable(const WorkTotals& totals) {
  const auto share = totals.sampleableShare();
  if (!share || totals.sampling.samples + totals.sampling.skips == 0) return "";
  std::string text = formatted("about {} of the GPU time can be sampled", describeShare(*share));
  if (totals.undrawnSeconds == 0) return text;
  return formatted("{}, not counting {} that was never drawn", text,
                   describeShare(totals.undrawnSeconds / totals.seconds));
}

}  // namespace

std::string describeSamples(const RunRecord& record) {
  const WorkTotals totals = totalsOf(record);
  return formatted("{} of {}", counted(totals.compared(), "sample", "samples"),
                   counted(totals.launches, "launch", "launches"));
}

std::vector<std::string> describeSampling(const RunOutcome& outcome) {
  const WorkTotals totals = totalsOf(outcome.record);
  std::vector<std::string> clauses;
  if (totals.compared() > 0) {
    clauses.push_back(formatted(
        "{} of {} was compared", describeShare(totals.comparedShare()),
        totals.hasTime() ? formatted("about {} of GPU time", describeSeconds(totals.seconds))
                         : "the launches"));
  }
  clauses.push_back(describeSampleable(totals));
  if (const auto overhead = overheadOf(outcome); overhead && *overhead > 0 && outcome.watch) {
    clauses.push_back(formatted(
        "sampling took {:.2f}% of the job's {}; the budget is {:.6g}%", 100 * *overhead,
        describeSeconds(outcome.elapsedSeconds.value_or(0)), 100 * outcome.watch->budget));
  }
  if (totals.compared() > 0 && faultCountsOf(outcome).detected == 0)
    clauses.push_back(describeMissedErrors(outcome.record));
  std::erase(clauses, "");
  return clauses;
}

KernelListing listSkips(const RunRecord& record, size_t mostLines) {
  constexpr size_t kLinesOfReason = 2;
  constexpr size_t kLongestName = 48;
  RunRecord skipped;
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.unprotectedReason && !isNotSampled(kernel))
      skipped.kernels.emplace_back(kernel).library.clear();
  }
  std::vector<KernelGroup> groups = groupKernels(skipped);
  std::ranges::sort(groups, [](const KernelGroup& one, const KernelGroup& other) {
    return std::tie(other.launches, one.heaviest) < std::tie(one.launches, other.heaviest);
  });
  KernelListing listing{.kernelsLeftOut = skipped.kernels.size()};
  for (const KernelGroup& group : groups) {
    const KernelRecord& kernel = *group.heaviest;
    const Paragraph reason = wrapped(kernel.unprotectedReason.value_or(""),
                                     "twofold:   ", "twofold:   ", kLinesOfReason);
    if (listing.lines.size() + 1 + reason.lines.size() > mostLines) break;
    listing.lines.push_back(fitted(
        formatted("twofold: skipped {} of {}{}", counted(group.launches, "launch", "launches"),
                  fitted(baseNameOf(kernel.name), kLongestName),
                  group.kernels > 1 ? formatted(" and {} more", group.kernels - 1) : ""),
        kScreenColumns));
    std::ranges::copy(reason.lines, std::back_inserter(listing.lines));
    listing.kernelsLeftOut -= group.entries;
    if (reason.isCut) ++listing.reasonsCut;
  }
  return listing;
}

}  // namespace twofold
