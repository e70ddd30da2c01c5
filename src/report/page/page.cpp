#include "report/page/page.h"

#include "report/page/sections.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view pageStyle();
}  // namespace embedded

using namespace page;

namespace {

constexpr std::string_view kPreamble = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

std::string contentsOf(const RecordSet& records) {
  std::vector<std::string> parts;
  if (records.fleet) parts.push_back(counted(records.fleet->devices.size(), "device", "devices"));
  if (!records.runs.empty() && !records.fleet)
    parts.push_back(counted(records.runs.size(), "run", "runs"));
  if (!records.campaigns.empty())
    parts.push_back(counted(records.campaigns.size(), "fault campaign", "fault campaigns"));
  return join(parts, " and ");
}

}  // namespace

std::string toHtml(const RecordSet& records, const std::string& version, double coverage) {
  Html content = verdicts(records);
  if (records.fleet) content += fleetSection(*records.fleet, records.runs);
  if (records.campaigns.size() > 1) content += comparisonSection(records.campaigns);
  for (size_t index = 0; index < records.runs.size(); ++index)
    content += runSection(records.runs[index], index);
  for (const bool ofControls : {false, true}) {
    for (size_t index = 0; index < records.campaigns.size(); ++index) {
      if (isControl(records.campaigns[index].record) == ofControls)
        content += campaignSection(records.campaigns[index], index, coverage);
    }
  }
  content += limitsSection(records);

  const Html head = Html::trusted(kPreamble) + tag("title", "Twofold report") +
                    tag("style", Html::trusted(embedded::pageStyle()));
  const Html limits = element("a", {{"href", "#limits"}}, "limits of this evidence");
  const Html body =
      tag("header",
          tag("h1", "Twofold report") +
              tag("p", formatted("{} · Twofold {} · ", contentsOf(records), version) + limits)) +
      tag("main", content);
  return "<!DOCTYPE html>\n" +
         element("html", {{"lang", "en"}}, tag("head", head) + tag("body", body)).markup() + "\n";
}

}  // namespace twofold
