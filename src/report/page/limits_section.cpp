#include <map>

#include "report/page/sections.h"
#include "report/page/widgets.h"
#include "support/text.h"

namespace twofold::page {
namespace {

std::string blindSpotOf(const std::string& described, const std::string& placement) {
  const std::string scheme = schemeNameIn(described);
  if (scheme == "none") return described == scheme ? "anything" : "any fault in a computation";
  if (scheme.starts_with("intra"))
    return "a fault that hits both lanes; a corrupt input; a flip between comparison and commit";
  if (scheme.starts_with("inter"))
    return "a fault in a unit that runs both twins; a corrupt input; a flip between comparison and "
           "commit";
  if (scheme == "twice" || placement == "same") return "a fault in a unit that both replicas use";
  if (scheme == "diverse") return "a corrupt shared input; a flip between hash and store";
  return "a fault in what both still share";
}

Html sharedTable(const RecordSet& records) {
  std::map<std::string, Row> byScheme;
  const auto add = [&](const std::string& scheme, const std::string& placement) {
    const std::string name = (scheme.empty() ? "not recorded" : scheme) +
                             (placement == "same" ? ", placement same" : "");
    byScheme[name] = {tag("b", name),
                      schemeNameIn(scheme) == "none"
                          ? "there is no second replica"
                          : join(sharedByReplicas(scheme, placement), ", "),
                      blindSpotOf(scheme, placement)};
  };
  bool hasWatch = records.fleet && records.fleet->watches > 0;
  for (const RunEntry& run : records.runs) {
    hasWatch = hasWatch || run.outcome.watch;
    if (!run.outcome.watch && run.outcome.scheme != "auto")
      add(run.outcome.scheme, run.outcome.placement);
    for (const KernelRecord& kernel : run.outcome.record.kernels) {
      if (!kernel.unprotectedReason) add(kernel.scheme, run.outcome.placement);
    }
  }
  if (hasWatch) {
    byScheme["watch"] = {tag("b", "watch"), join(sharedByReplicas("diverse", "auto"), ", "),
                         "a fault in any launch that was not sampled; a corrupt input"};
  }
  for (const auto& [files, campaign] : records.campaigns) {
    add(campaign.identity.scheme, campaign.identity.placement);
    for (const KernelRecord& kernel : campaign.underOtherSchemes)
      add(kernel.scheme, campaign.identity.placement);
  }
  std::vector<Row> rows;
  rows.reserve(byScheme.size());
  for (const auto& [name, row] : byScheme) rows.push_back(row);
  return table({"Scheme", "Shared", "Does not see"}, "lll", rows);
}

Html outcomeGlossary() {
  return facts({{"not activated", "The planned fault never fired."},
                {"masked", "It fired and raised no alarm, and the results were right."},
                {"recovered", "It was detected and repaired, and the results were right."},
                {"detected", "It was detected, and not repaired."},
                {"crash, hang", "The program failed, or did not end."},
                {"silent corruption", "The program got wrong data, with no alarm."}}) +
         remark(
             "Intervals are Wilson score intervals at 95%. Rates are over the activated trials; "
             "that of “not activated” is over all.");
}

}  // namespace

Html limitsSection(const RecordSet& records) {
  Html claims =
      tag("p", tag("b", "This report claims no ASIL and no SPFM.") +
                   " It states what was observed. That two replicas agreed does not show that a "
                   "kernel is correct, nor that what they share is free of faults.");
  if (!records.campaigns.empty()) {
    claims += tag("p",
                  "A campaign's faults are injected in software. Its rates hold for the named "
                  "fault model, program and input; they are not failure rates of the hardware.");
  }
  return element(
      "article", {{"id", "limits"}},
      tag("h2", "Limits of this evidence") + claims +
          section("What the replicas still share", sharedTable(records)) +
          section("Outcomes of a trial", records.campaigns.empty() ? Html() : outcomeGlossary()));
}

}  // namespace twofold::page
