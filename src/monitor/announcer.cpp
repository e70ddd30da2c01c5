#include "monitor/announcer.h"

#include <algorithm>

#include "record/reason.h"
#include "report/phrases.h"
#include "report/wrapping.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kMostFaults = 10;
constexpr size_t kMostGaps = 3;

std::string message(const std::string& text) {
  constexpr size_t kMostLines = 4;
  return join(wrapped(text, "twofold: ", "twofold:   ", kMostLines).lines, "\n") + "\n";
}

// The user asked for these, or they did no work, or their verdict is still to come.
bool isNoNews(const std::string& code) {
  using enum ReasonCode;
  constexpr std::array kCodes{NotSampled,    SchemeNone, LeftOutByRule, OutsideRegion,
                              InvalidLaunch, EmptyGrid,  Cancelled,     NoVerdict};
  return std::ranges::any_of(kCodes, [&](ReasonCode each) { return code == nameOf(each); });
}

// The lines of a job's nodes are mixed in one log.
std::string placeOf(const FaultRecord& fault, const RunOutcome& outcome) {
  const auto rank = rankOf(outcome.record, fault.process);
  return formatted("{}{}, {}", outcome.origin.host, rank ? formatted(", rank {}", *rank) : "",
                   fault.deviceUuid.empty() ? fault.device : fault.deviceUuid);
}

}  // namespace

std::string Announcer::newsIn(const RunOutcome& outcome) {
  std::string news;
  for (const FaultRecord& fault : outcome.record.faults) news += newsOf(fault, outcome);
  if (isQuiet_) return news;
  for (const KernelRecord& kernel : outcome.record.kernels)
    news += newsOf(kernel, outcome.watch.has_value());
  for (const std::string& gap : outcome.record.gaps) {
    if (gaps_.size() < kMostGaps && gaps_.insert(gap).second) news += message("not seen: " + gap);
  }
  return news;
}

std::string Announcer::newsOf(const FaultRecord& fault, const RunOutcome& outcome) {
  std::string news;
  const std::tuple key(fault.process, fault.kernel, fault.launch);
  if (faults_.size() < kMostFaults && faults_.emplace(key, false).second)
    news = message(formatted("fault on {}: {}", placeOf(fault, outcome), fault.description));
  if (const auto told = faults_.find(key); told == faults_.end()) {
    if (!std::exchange(hasToldOfMoreFaults_, true))
      news = message("there are more faults; from now on only new bad units are shown");
  } else if (!fault.resolution.empty() && !std::exchange(told->second, true)) {
    news += message(formatted("on {}: {}", outcome.origin.host, fault.resolution));
  }
  std::vector<uint32_t> units = fault.badUnits;
  std::erase_if(units, [&](uint32_t unit) {
    return !badUnits_.emplace(fault.device, fault.deviceUuid, unit).second;
  });
  if (units.empty()) return news;
  return news + message(formatted("bad unit{} {} on {}", units.size() > 1 ? "s" : "",
                                  describeRanges(units), placeOf(fault, outcome)));
}

std::string Announcer::newsOf(const KernelRecord& kernel, bool isWatch) {
  constexpr size_t kLongestName = 48;
  if (!kernel.unprotectedReason || isNoNews(kernel.reasonCode) ||
      !reasonCodes_.insert(kernel.reasonCode).second)
    return "";
  return message(formatted("{} {}: {}", isWatch ? "skipping" : "not protecting",
                           fitted(baseNameOf(kernel.name), kLongestName),
                           *kernel.unprotectedReason));
}

}  // namespace twofold
