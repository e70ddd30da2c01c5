// Reads a campaign's file. Rates and groups are worked out anew from its trials.
#include "report/campaign_record.h"
#include "report/origin_reader.h"
#include "report/outcome_counts.h"
#include "report/record_kind.h"
#include "support/campaign_names.h"

namespace twofold {
namespace {

template <class Choice>
Choice readChoice(const JsonField& field, const auto& names) {
  const auto found = std::ranges::find(names, field.text());
  if (found == names.end()) field.reject("is none of " + join({names.begin(), names.end()}, ", "));
  return static_cast<Choice>(found - names.begin());
}

Trial readTrial(const JsonField& field) {
  return {.number = field["number"].count(),
          .outcome = readChoice<Outcome>(field["outcome"], kOutcomeNames),
          .kernel = field.textOr("kernel"),
          .buffer = field.textOr("buffer"),
          .site = field.textOr("site"),
          .description = field.textOr("description"),
          .secondsToVerdict = field.secondsAt("seconds_to_verdict"),
          .secondsToRecovery = field.secondsAt("seconds_to_recovery"),
          .sourceLine = field.textOr("source_line")};
}

CampaignIdentity readIdentity(const JsonField& field) {
  return {.command = field["command"].texts(),
          .scheme = field["scheme"].text(),
          .placement = field["placement"].text(),
          .checkpoint = field["checkpoint"].flag(),
          .model = readChoice<FaultModel>(field["model"], kModelNames),
          .seed = field["seed"].count(),
          .trials = field["trials"].count(),
          .judgedBy = field["judged_by"].text(),
          .workload = field["workload"].text(),
          .code = field.textOr("code")};
}

std::vector<KernelRecord> readKernels(const JsonField& field) {
  std::vector<KernelRecord> kernels;
  for (const JsonField& kernel : field.elements()) {
    KernelRecord& entry = kernels.emplace_back();
    entry.name = kernel["name"].text();
    entry.scheme = kernel.textOr("scheme");
    entry.launches = kernel["launches"].count();
    if (const auto reason = kernel.find("reason")) entry.unprotectedReason = reason->text();
    entry.reasonCode = kernel.textOr("reason_code");
    entry.acceptedBecause = kernel.textOr("accepted_because");
  }
  return kernels;
}

std::vector<Trial> readTrials(const JsonField& field, uint64_t planned) {
  std::vector<Trial> trials;
  for (const JsonField& element : field.elements()) trials.push_back(readTrial(element));
  std::ranges::sort(trials, {}, &Trial::number);
  if (const auto twin = std::ranges::adjacent_find(trials, {}, &Trial::number);
      twin != trials.end())
    field.reject(formatted("holds trial {} twice", twin->number));
  if (!trials.empty() && trials.back().number >= planned) {
    field.reject(formatted("holds trial {}, but the campaign has {}", trials.back().number,
                           counted(planned, "trial", "trials")));
  }
  return trials;
}

void checkTotals(const JsonField& root, const CampaignRecord& record) {
  const OutcomeCounts counts(record.trials);
  for (const Outcome outcome : kAllOutcomes) {
    const JsonField stated = root["outcomes"][nameOf(outcome).c_str()];
    if (stated.count() != counts[outcome])
      stated.reject(formatted("is {}, but its trials give {}", stated.count(), counts[outcome]));
  }
  if (root["complete"].flag() != isComplete(record)) {
    root["complete"].reject(formatted("is {}, but it holds {} of {} trials", !isComplete(record),
                                      record.trials.size(), record.identity.trials));
  }
}

}  // namespace

CampaignRecord readCampaignRecord(const JsonField& root) {
  CampaignRecord record{.identity = readIdentity(root["identity"]),
                        .devices = root["devices"].texts(),
                        .launches = root["injectable_launches"].count(),
                        .faultFreeVerdictSeconds = root.secondsAt("fault_free_seconds_to_verdict")};
  if (const auto names = root.find("injectable_kernels")) record.kernels = names->texts();
  record.notInjected = readKernels(root["not_injected"]);
  if (const auto kernels = root.find("under_other_schemes"))
    record.underOtherSchemes = readKernels(*kernels);
  if (const auto criteria = root.find("criteria")) {
    if (const auto rate = criteria->find("max_escapes")) record.criteria.maxEscapes = rate->share();
    record.criteria.verdictSeconds = criteria->secondsAt("verdict_within_seconds");
  }
  if (const auto sittings = root.find("sittings")) {
    for (const JsonField& field : sittings->elements())
      record.sittings.push_back({readOrigin(field), readDevices(field), readProcesses(field)});
  }
  record.trials = readTrials(root["trials"], record.identity.trials);
  checkTotals(root, record);
  return record;
}

CampaignRecord parseCampaignRecord(const std::string& text, const std::string& fileName) {
  const JsonField root = JsonField::parse(decodeText(text, fileName), fileName);
  if (kindOf(root, fileName) != RecordKind::Campaign)
    throw UsageError(fileName + " is the record of a run, not of a campaign");
  return readCampaignRecord(root);
}

std::optional<Trial> parseTrialLine(std::string_view line) {
  try {
    return readTrial(JsonField::parse(line, ""));
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

}  // namespace twofold
