// A campaign as a file. docs/formats.md describes it.
#include "report/campaign_record.h"
#include "report/outcome_counts.h"
#include "report/record_kind.h"
#include "report/run_outcome.h"
#include "support/campaign_names.h"
#include "support/origin_json.h"

namespace twofold {
namespace {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json countsToJson(const OutcomeCounts& counts) {
  Json json;
  for (const Outcome outcome : kAllOutcomes) json[nameOf(outcome)] = counts[outcome];
  return json;
}

Json rateToJson(const std::optional<Rate>& rate, uint64_t base) {
  if (!rate) return {};
  return {{"rate", rate->value}, {"low", rate->low}, {"high", rate->high}, {"of", base}};
}

Json ratesToJson(const OutcomeCounts& counts) {
  Json json;
  for (const Outcome outcome : kAllOutcomes)
    json[nameOf(outcome)] = rateToJson(counts.rateOf(outcome), counts.baseOf(outcome));
  return json;
}

Json criteriaToJson(const CampaignRecord& record) {
  if (record.criteria.isEmpty()) return {};
  return {{"max_escapes", orNull(record.criteria.maxEscapes)},
          {"verdict_within_seconds", orNull(record.criteria.verdictSeconds)},
          {"passed", areAllMet(assess(record))}};
}

Json groupsToJson(const std::vector<Trial>& trials, std::string Trial::* key) {
  Json json = Json::array();
  for (const auto& [name, counts] : outcomesBy(trials, key))
    json.push_back(
        {{"name", name}, {"outcomes", countsToJson(counts)}, {"rates", ratesToJson(counts)}});
  return json;
}

Json identityToJson(const CampaignIdentity& identity) {
  return {{"command", identity.command},     {"scheme", identity.scheme},
          {"placement", identity.placement}, {"checkpoint", identity.checkpoint},
          {"model", nameOf(identity.model)}, {"seed", identity.seed},
          {"trials", identity.trials},       {"judged_by", identity.judgedBy},
          {"workload", identity.workload},   {"code", identity.code}};
}

Json kernelToJson(const KernelRecord& kernel) {
  return {{"name", kernel.name},
          {"scheme", textOrNull(kernel.scheme)},
          {"launches", kernel.launches},
          {"reason", orNull(kernel.unprotectedReason)},
          {"reason_code", textOrNull(kernel.reasonCode)},
          {"accepted_because", textOrNull(kernel.acceptedBecause)}};
}

Json sittingToJson(const Sitting& sitting) {
  Json json = originToJson(sitting.origin);
  json["devices"] = listToJson(sitting.devices, deviceToJson);
  json["processes"] = listToJson(sitting.processes, processToJson);
  return json;
}

std::string trialToText(const Trial& trial) {
  Json json = Json::object();
  json["number"] = trial.number;
  json["outcome"] = nameOf(trial.outcome);
  json["kernel"] = trial.kernel;
  json["buffer"] = trial.buffer;
  json["site"] = trial.site;
  json["source_line"] = trial.sourceLine;
  json["description"] = trial.description;
  json["seconds_to_verdict"] = orNull(trial.secondsToVerdict);
  json["seconds_to_recovery"] = orNull(trial.secondsToRecovery);
  return dump(json, -1);
}

}  // namespace

std::string toJsonLine(const Trial& trial) { return trialToText(trial) + "\n"; }

std::string toJson(const CampaignRecord& record) {
  const OutcomeCounts counts(record.trials);
  const CampaignIdentity& identity = record.identity;
  Json head{{"format", kRecordFormat}, {"kind", "campaign"}};
  head.update(originToJson(record.sittings.empty() ? Origin{} : record.sittings.front().origin));
  head.update({{"complete", isComplete(record)},
               {"identity", identityToJson(identity)},
               {"devices", record.devices},
               {"injectable_launches", record.launches},
               {"injectable_kernels", record.kernels},
               {"not_injected", listToJson(record.notInjected, kernelToJson)},
               {"under_other_schemes", listToJson(record.underOtherSchemes, kernelToJson)},
               {"outcomes", countsToJson(counts)},
               {"recovered_yet_wrong", counts.recoveredYetWrong()},
               {"rates", ratesToJson(counts)},
               {"detected_share", rateToJson(counts.detectedShare(), counts.corrupting())},
               {"longest_seconds_to_verdict", orNull(longestTimeToVerdict(record.trials))},
               {"fault_free_seconds_to_verdict", orNull(record.faultFreeVerdictSeconds)},
               {"criteria", criteriaToJson(record)},
               {"by_kernel", groupsToJson(record.trials, &Trial::kernel)},
               {"by_buffer", groupsToJson(record.trials, &Trial::buffer)},
               {"by_site", groupsToJson(record.trials, &Trial::site)},
               {"shared_by_replicas", sharedByReplicas(identity.scheme, identity.placement)},
               {"sittings", listToJson(record.sittings, sittingToJson)},
               {"trials", Json::array()}});
  // One line for each trial keeps a large record small and fit for grep.
  std::string text = dump(head, 2);
  text.resize(text.rfind(']'));
  for (const Trial& trial : record.trials)
    text += (&trial == record.trials.data() ? "\n    " : ",\n    ") + trialToText(trial);
  return text + "\n  ]\n}\n";
}

}  // namespace twofold
