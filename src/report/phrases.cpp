#include "report/phrases.h"

#include <cmath>

#include "support/text.h"

namespace twofold {
namespace {

std::string quotedForShell(const std::string& word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char character : word)
    quoted += character == '\'' ? R"('\'')" : std::string{character};
  return quoted + "'";
}

std::string describeUnitsByDevice(const std::map<std::string, std::vector<uint32_t>>& devices) {
  std::vector<std::string> parts;
  parts.reserve(devices.size());
  for (const auto& [device, units] : devices) {
    parts.push_back(formatted("unit{} {}{}", units.size() > 1 ? "s" : "", describeRanges(units),
                              device.empty() ? "" : " of " + device));
  }
  return join(parts, " and ");
}

}  // namespace

std::string messageLine(const std::string& text) {
  return formatted("twofold: {}\n", printable(text));
}

std::string shortened(const std::string& name, size_t longest) {
  if (name.size() <= longest) return name;
  size_t end = longest - 3;
  while (end > 0 && (name[end] & 0xC0) == 0x80) --end;  // Not inside a UTF-8 character.
  return name.substr(0, end) + "...";
}

std::string baseNameOf(const std::string& name) {
  const std::string qualified = name.substr(0, name.find('<'));
  const size_t scope = qualified.rfind("::");
  return scope == std::string::npos ? qualified : qualified.substr(scope + 2);
}

std::string describeCommand(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  words.reserve(command.size());
  for (const std::string& word : command) words.push_back(quotedForShell(word));
  return join(words, " ");
}

std::string describeShare(double share) {
  if (share <= 0) return "0%";
  if (share >= 1) return "100%";
  // Two digits of the distance from the nearer end.
  const double distance = 100 * std::min(share, 1 - share);
  const int decimals = distance >= 1 ? 1 : 1 - static_cast<int>(std::floor(std::log10(distance)));
  return formatted("{:.{}f}%", 100 * share, std::min(decimals, 14));
}

std::string describeInterval(const Rate& rate) {
  return describeShare(rate.low) + " to " + describeShare(rate.high);
}

std::string describeRate(const std::optional<Rate>& rate) {
  return rate ? formatted("{} ({})", describeShare(rate->value), describeInterval(*rate)) : "-";
}

std::string describeSeconds(double seconds) {
  if (seconds >= 1) return formatted("{:.2f} s", seconds);
  return seconds >= 1e-3 ? formatted("{:.2f} ms", 1e3 * seconds)
                         : formatted("{:.1f} µs", 1e6 * seconds);
}

std::string describeOutcome(Outcome outcome) {
  constexpr std::array<const char*, kOutcomes> kWords{
      "not activated", "masked", "recovered", "detected", "crash", "hang", "silent corruption"};
  return kWords.at(static_cast<size_t>(outcome));
}

std::string describeProtection(const CampaignIdentity& identity) {
  std::string text = identity.scheme;
  if (!identity.placement.empty() && identity.placement != "auto")
    text += ", placement " + identity.placement;
  return identity.checkpoint ? text + ", checkpoint" : text;
}

std::string describeFinding(const OutcomeCounts& counts) {
  const auto rate = counts.rateOf(Outcome::SilentCorruption);
  if (!rate) return "NOTHING WAS MEASURED: no fault was activated";
  return formatted(
      "{} in {}: {} (95% interval {})",
      counted(counts[Outcome::SilentCorruption], "silent corruption", "silent corruptions"),
      counted(counts.activated(), "activated fault", "activated faults"),
      describeShare(rate->value), describeInterval(*rate));
}

std::string describeDetection(const OutcomeCounts& counts) {
  const auto share = counts.detectedShare();
  if (!share) return "";
  return formatted("{} of {} detected: {} (95% interval {})", counts.alarms(),
                   counted(counts.corrupting(), "corrupting fault", "corrupting faults"),
                   describeShare(share->value), describeInterval(*share));
}

std::string describePlace(const Trial& trial) {
  if (!trial.sourceLine.empty()) return formatted("{} at {}", trial.kernel, trial.sourceLine);
  return trial.buffer.empty() ? trial.kernel : trial.buffer;
}

std::string describeReason(const KernelRecord& kernel) {
  const std::string reason = kernel.unprotectedReason.value_or("");
  return kernel.acceptedBecause.empty() ? reason : reason + "; accepted: " + kernel.acceptedBecause;
}

std::string describeSchemeOrReason(const KernelRecord& kernel) {
  return kernel.unprotectedReason ? describeReason(kernel) : kernel.scheme;
}

std::string describeProgress(const CampaignRecord& record) {
  return formatted("{} of {}, {} missing ({})", record.trials.size(),
                   counted(record.identity.trials, "trial", "trials"),
                   record.identity.trials - record.trials.size(), describeMissingTrials(record));
}

std::string describeUnits(const std::vector<uint32_t>& units) {
  constexpr size_t kLongest = 24;
  if (units.empty()) return "not recorded";
  std::string ranges = describeRanges(units);
  if (ranges.size() <= kLongest) return ranges;
  return formatted("{},... ({} units)", ranges.substr(0, ranges.rfind(',', kLongest / 2)),
                   units.size());
}

std::string describeQuarantine(const RunRecord& record) {
  return describeUnitsByDevice(quarantinedUnitsOf(record));
}

std::string describeBadUnits(const RunRecord& record) {
  return describeUnitsByDevice(badUnitsOf(record));
}

std::string describeConsequence(const RunOutcome& outcome) {
  if (raisedAllFaults(outcome)) return "the program was told in a checked block, and went on";
  if (outcome.policy.empty()) return "a fault was detected and not recovered";
  if (outcome.watch && outcome.policy != "continue")
    return "the program was stopped, but may have seen wrong data before";
  return outcome.policy == "continue" ? "the program was NOT stopped and may have seen wrong data"
                                      : "the program was stopped before it saw the result";
}

}  // namespace twofold
