#include <algorithm>
#include <cctype>
#include <map>

#include "report/campaign_caveats.h"
#include "report/fleet_summary.h"
#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "report/phrases.h"
#include "report/sampling.h"
#include "report/watch_summary.h"
#include "support/campaign_names.h"

namespace twofold::page {
namespace {

// The gravest first.
enum class Tone : uint8_t { Fail, Warn, Measured, Pass };
constexpr std::array kToneClasses{"verdict fail", "verdict warn", "verdict measured",
                                  "verdict pass"};

struct Verdict {
  Tone tone;
  std::string headline;
  std::vector<std::string> sentences;
};

std::string sentence(std::string text) {
  text.front() = static_cast<char>(std::toupper(text.front()));
  return text + ".";
}

std::string amount(uint64_t count, const char* one, const char* many) {
  return number(count) + " " + (count == 1 ? one : many);
}

Verdict verdictOnLaunches(const RunOutcome& outcome) {
  const RunRecord& record = outcome.record;
  const FaultCounts faults = faultCountsOf(outcome);
  const uint64_t total = record.protectedLaunches + record.unprotectedLaunches;
  const std::string share =
      total == 0      ? "No kernel launch was seen."
      : outcome.watch ? "Compared: " + describeSamples(record) + "."
                      : formatted("Protected: {} of {}.", number(record.protectedLaunches),
                                  amount(total, "launch", "launches"));
  const std::string recovery = "Recovered from " + amount(faults.recovered, "fault", "faults");
  switch (verdictOf(outcome)) {
    case RunVerdict::Running:
      return {Tone::Warn,
              "Incomplete run",
              {"Twofold did not see the end of this run, so its record shows only the beginning."}};
    case RunVerdict::Fault:
      return {
          Tone::Fail,
          amount(faults.detected - faults.recovered, "fault was", "faults were") + " not recovered",
          {sentence(describeConsequence(outcome)), share}};
    case RunVerdict::Stopped:
      return {Tone::Fail,
              "Twofold had to end a process",
              {"The cause: " + join(record.stops, "; ") + ".", share}};
    case RunVerdict::NothingChecked:
      return {Tone::Warn,
              "Nothing was checked",
              {share, "This run says nothing about the hardware or the results."}};
    case RunVerdict::Sampled:
      return {Tone::Measured,
              "Sampled, with no fault found",
              {share, sentence(describeSampling(outcome).back())}};
    case RunVerdict::PartlyChecked:
      return {Tone::Warn,
              faults.recovered > 0 ? recovery + "; only partly checked" : "Only partly checked",
              {share, record.unprotectedLaunches == 0
                          ? "There may have been others."
                          : formatted("A fault in the other {} would not have been seen.",
                                      number(record.unprotectedLaunches))}};
    case RunVerdict::Checked: break;
  }
  if (faults.recovered > 0) return {Tone::Warn, recovery, {share}};
  return {Tone::Pass, "Every launch was checked, with no mismatch", {share}};
}

Verdict verdictOnRun(const RunOutcome& outcome) {
  Verdict verdict = verdictOnLaunches(outcome);
  const RunRecord& record = outcome.record;
  const FaultCounts faults = faultCountsOf(outcome);
  const auto qualify = [&](const std::string& text) {
    verdict.tone = std::min(verdict.tone, Tone::Warn);
    verdict.sentences.push_back(text);
  };
  if (faults.recovered > 0) {
    qualify(formatted("Recovered: {} of {}.", number(faults.recovered),
                      amount(faults.detected, "detected fault", "detected faults")));
  }
  if (const std::string units = describeQuarantine(record); !units.empty() && !outcome.watch)
    qualify("Quarantined: " + units + ".");
  if ((outcome.watch || badUnitsOf(record) != quarantinedUnitsOf(record)) &&
      !badUnitsOf(record).empty())
    qualify("Bad: " + describeBadUnits(record) + ".");
  if (const uint64_t differed = totalsOf(record).sampling.unexplained; differed > 0)
    verdict.sentences.push_back(amount(differed, "sample", "samples") +
                                " differed, with no sign of a fault.");
  if (record.plantedFaults > 0 && faults.detected == 0) {
    verdict.tone = Tone::Fail;
    verdict.headline = "A planted fault was not detected";
  } else if (std::ranges::any_of(record.faults, &FaultRecord::besidePlanted)) {
    qualify("This run was to have a fault planted, but that does not explain all bad units.");
  } else if (record.plantedFaults > 0) {
    qualify("This run had a fault planted on purpose, so it is no evidence of a defect.");
  } else if (outcome.faultRequested && outcome.programStatus) {
    qualify("The fault that was asked for was not planted.");
  }
  if (outcome.programStatus.value_or(0) != 0 && !wasStopped(outcome))
    qualify(formatted("The program ended with status {}.", *outcome.programStatus));
  if (const uint64_t accepted = acceptedLaunchesOf(record); accepted > 0)
    qualify("Accepted as unprotected, with a reason: " + amount(accepted, "launch", "launches") +
            ".");
  for (const std::string& gap : record.gaps) qualify("Not seen: " + gap + ".");
  if (outcome.placement == "same") qualify("Both replicas ran on the same units, as a control.");
  return verdict;
}

// Never a pass: most of a fleet's work is not compared.
Verdict verdictOnFleet(const Fleet& fleet) {
  Verdict verdict{Tone::Measured, sentence(describeWorst(fleet))};
  verdict.headline.pop_back();
  for (const std::string& clause : describeContents(fleet))
    verdict.sentences.push_back(sentence(clause));
  if (fleet.devices.empty() || fleet.count(Health::NoFault) < fleet.devices.size() ||
      !fleet.unreadable.empty())
    verdict.tone = Tone::Warn;
  if (fleet.faultyDevices() > 0) verdict.tone = Tone::Fail;
  return verdict;
}

// A criterion that is met never hides something graver.
void addAssessments(const std::vector<Assessment>& assessments, Verdict& verdict) {
  for (const Assessment& each : assessments)
    verdict.sentences.push_back((each.isMet ? "Met: " : "NOT met: ") + each.text + ".");
  if (areAllMet(assessments)) return;
  verdict.tone = Tone::Fail;
  verdict.headline = "Failed: " + verdict.headline;
}

std::string describeEscapes(const OutcomeCounts& counts) {
  return amount(counts[Outcome::SilentCorruption], "silent corruption", "silent corruptions") +
         " in " + amount(counts.activated(), "activated fault", "activated faults");
}

// `control` may be null.
Verdict verdictOnCampaign(const CampaignRecord& record, const CampaignRecord* control) {
  const OutcomeCounts counts(record.trials);
  const bool hasEscapes = counts[Outcome::SilentCorruption] > 0 && !isControl(record);
  const auto rate = counts.rateOf(Outcome::SilentCorruption);
  Verdict verdict{Tone::Warn, "Nothing was measured", {"No fault was activated."}};
  if (rate) {
    verdict = {hasEscapes ? Tone::Fail : Tone::Measured,
               describeEscapes(counts) + (isControl(record) ? ", without protection" : ""),
               {formatted("That is {}, with a 95% interval of {}.", describeShare(rate->value),
                          describeInterval(*rate))}};
  }
  if (control) {
    verdict.sentences.push_back(formatted("Without protection there were {}.",
                                          describeEscapes(OutcomeCounts(control->trials))));
  }
  if (!isControl(record) && counts.corrupting() > 0)
    verdict.sentences.push_back(sentence(describeDetection(counts)));
  if (const auto longest = longestTimeToVerdict(record.trials);
      longest && !record.criteria.verdictSeconds) {
    verdict.sentences.push_back("The longest time to a verdict was " + describeSeconds(*longest) +
                                ".");
  }
  if (!isComplete(record)) {
    verdict.tone = std::min(verdict.tone, Tone::Warn);
    if (rate)
      verdict.sentences.insert(verdict.sentences.begin(), "So far " + verdict.headline + ".");
    verdict.sentences.insert(verdict.sentences.begin(), "It has " + describeProgress(record) + ".");
    verdict.headline = "Incomplete campaign";
  }
  if (!record.notInjected.empty())
    verdict.sentences.push_back(amount(record.notInjected.size(), "kernel", "kernels") +
                                " got no faults.");
  for (const std::string& clause : caveatsOf(record)) verdict.sentences.push_back(sentence(clause));
  const std::vector<Assessment> assessments = assess(record);
  if (record.criteria.maxEscapes && areAllMet(assessments)) {
    verdict.tone = Tone::Pass;
    verdict.headline = "Passed: " + verdict.headline;
  }
  addAssessments(assessments, verdict);
  return verdict;
}

const CampaignRecord* controlFor(const CampaignRecord& record,
                                 const std::vector<CampaignEntry>& campaigns) {
  const auto found = std::ranges::find_if(campaigns, [&](const CampaignEntry& entry) {
    const CampaignIdentity& other = entry.record.identity;
    return isControl(entry.record) && other.model == record.identity.model &&
           other.command == record.identity.command;
  });
  return found == campaigns.end() || isControl(record) ? nullptr : &found->record;
}

// The table of scheme by model follows, and has each campaign's own figure.
Verdict verdictOnCampaigns(const std::vector<const CampaignRecord*>& campaigns) {
  Verdict verdict{Tone::Measured};
  size_t incomplete = 0;
  size_t empty = 0;
  size_t withEscapes = 0;
  uint64_t activated = 0;
  size_t failed = 0;
  for (const CampaignRecord* record : campaigns) {
    const OutcomeCounts counts(record->trials);
    failed += areAllMet(assess(*record)) ? 0 : 1;
    incomplete += isComplete(*record) ? 0 : 1;
    empty += counts.activated() == 0 ? 1 : 0;
    withEscapes += counts[Outcome::SilentCorruption] > 0 ? 1 : 0;
    activated += counts.activated();
  }
  verdict.headline =
      formatted("Silent corruption in {} of {} campaigns", withEscapes, campaigns.size());
  verdict.sentences = {formatted("Together they have {}; each rate is in the table below.",
                                 amount(activated, "activated fault", "activated faults"))};
  if (incomplete > 0) verdict.headline += formatted("; {} incomplete", incomplete);
  if (empty > 0) verdict.headline += formatted("; {} measured nothing", empty);
  if (incomplete + empty > 0) verdict.tone = Tone::Warn;
  if (failed > 0) verdict.headline += formatted("; {} failed", failed);
  if (withEscapes + failed > 0) verdict.tone = Tone::Fail;
  return verdict;
}

}  // namespace

Html verdicts(const RecordSet& records) {
  std::map<Tone, Html> byTone;
  const auto add = [&](const Verdict& verdict, const std::string& anchor, const Html& subject) {
    byTone[verdict.tone] +=
        styled("div", kToneClasses.at(static_cast<size_t>(verdict.tone)),
               element("a", {{"href", "#" + anchor}}, subject) + tag("strong", verdict.headline) +
                   tag("p", join(verdict.sentences, " ")));
  };
  if (records.fleet) add(verdictOnFleet(*records.fleet), "fleet", "The fleet");
  for (size_t index = 0; index < records.runs.size() && !records.hasOnlyWorstRuns(); ++index) {
    const auto& [file, outcome, assessments] = records.runs[index];
    Verdict verdict = verdictOnRun(outcome);
    addAssessments(assessments, verdict);
    add(verdict, runAnchor(index),
        formatted("{} {} · ", outcome.watch ? "Watch" : "Run", index + 1) +
            code(outcome.command.empty() ? file : shortened(describeCommand(outcome.command))));
  }
  constexpr size_t kMostCampaignVerdicts = 4;
  const bool hasOnlyControls =
      std::ranges::all_of(records.campaigns, isControl, &CampaignEntry::record);
  std::vector<size_t> shown;
  std::vector<const CampaignRecord*> campaigns;
  for (size_t index = 0; index < records.campaigns.size(); ++index) {
    const CampaignRecord& record = records.campaigns[index].record;
    if (isControl(record) && !hasOnlyControls) continue;
    shown.push_back(index);
    campaigns.push_back(&record);
  }
  if (campaigns.size() > kMostCampaignVerdicts) {
    add(verdictOnCampaigns(campaigns), "comparison", "Fault injection under protection");
    shown.clear();
  }
  for (const size_t index : shown) {
    const CampaignRecord& record = records.campaigns[index].record;
    add(verdictOnCampaign(record, controlFor(record, records.campaigns)), campaignAnchor(index),
        formatted("Campaign · {} · {} faults · ", describeProtection(record.identity),
                  nameOf(record.identity.model)) +
            code(shortened(describeCommand(record.identity.command))));
  }
  Html cards;
  for (const auto& [tone, ofTone] : byTone) cards += ofTone;
  return cards;
}

}  // namespace twofold::page
