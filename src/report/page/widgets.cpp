#include "report/page/widgets.h"

#include <algorithm>
#include <span>

#include "report/phrases.h"
#include "support/campaign_names.h"
#include "support/numbers.h"

namespace twofold::page {
namespace {

std::string percent(double share) { return formatted("{:.2f}%", 100 * share); }

Html tableRow(const char* cell, const Row& row, std::string_view alignment) {
  Html cells;
  for (size_t column = 0; column < row.size(); ++column) {
    const char kind = alignment.at(column);
    cells += kind == 'l' ? tag(cell, row[column])
                         : styled(cell, kind == 'r' ? "number" : "chart", row[column]);
  }
  return tag("tr", cells) + Html::trusted("\n");
}

Html wholeTable(const Row& header, std::string_view alignment, std::span<const Row> rows) {
  Html body;
  for (const Row& row : rows) body += tableRow("td", row, alignment);
  return styled("div", "scroll",
                tag("table", tag("thead", tableRow("th", header, alignment)) + tag("tbody", body)));
}

Html chart(const std::string& label, const Html& shapes) {
  const Html track = element("rect", {{"class", "track"}, {"width", "100%"}, {"height", "100%"}});
  return element("svg", {{"role", "img"}, {"aria-label", label}},
                 tag("title", label) + track + shapes);
}

Row latencyRow(const char* name, std::vector<double>& seconds) {
  std::ranges::sort(seconds);
  const auto percentile = [&](size_t rank) {
    return describeSeconds(seconds[(seconds.size() * rank + 99) / 100 - 1]);
  };
  return {name, number(seconds.size()), percentile(50), percentile(95), percentile(100)};
}

}  // namespace

std::string number(uint64_t count) { return withThousands(count); }

Html code(const std::string& text) { return text.empty() ? Html() : tag("code", text); }

Html kernelName(const std::string& name) {
  const std::string shown = shortened(name, 160);
  return shown == name ? code(name) : element("code", {{"title", name}}, shown);
}

Html remark(const Html& text) { return styled("p", "remark", text); }

Html section(const std::string& title, const Html& content) {
  return content.markup().empty() ? Html() : tag("section", tag("h3", title) + content);
}

Html facts(const std::vector<std::pair<const char*, Html>>& entries) {
  Html list;
  for (const auto& [name, value] : entries) {
    if (!value.markup().empty()) list += tag("dt", name) + tag("dd", value);
  }
  return tag("dl", list);
}

Html table(const Row& header, std::string_view alignment, const std::vector<Row>& rows) {
  constexpr size_t kMostOpen = 24;
  constexpr size_t kOpenIfFolded = 12;
  constexpr size_t kMostRows = 2000;
  if (rows.empty()) return {};
  if (rows.size() <= kMostOpen) return wholeTable(header, alignment, rows);
  const auto kept = std::span(rows).first(std::min(rows.size(), kMostRows));
  const std::string rest =
      number(rows.size() - kOpenIfFolded) + " more rows" +
      (kept.size() < rows.size() ? formatted(", of which the last {} are only in the record",
                                             number(rows.size() - kept.size()))
                                 : "");
  return wholeTable(header, alignment, kept.first(kOpenIfFolded)) +
         tag("details",
             tag("summary", rest) + wholeTable(header, alignment, kept.subspan(kOpenIfFolded)));
}

Html bar(const std::vector<Segment>& segments) {
  // One escape in 100,000 must still be seen.
  constexpr double kNarrowest = 0.006;
  Html shapes;
  std::vector<std::string> labels;
  double start = 0;
  for (const Segment& segment : segments) {
    if (segment.share <= 0) continue;
    const double width = std::max(segment.share, kNarrowest);
    shapes += element("rect", {{"class", segment.colour},
                               {"x", percent(std::min(start, 1 - width))},
                               {"width", percent(width)},
                               {"height", "100%"}});
    labels.push_back(segment.label + " " + describeShare(segment.share));
    start += width;
  }
  return chart(join(labels, ", "), shapes);
}

Html swatch(const std::string& colour, const std::string& label) {
  return styled("span", "key", element("i", {{"class", colour}}) + label);
}

Html outcomeBar(const OutcomeCounts& counts) {
  std::vector<Segment> segments;
  for (const Outcome outcome : kActivatedOutcomes) {
    if (const auto rate = counts.rateOf(outcome))
      segments.push_back({nameOf(outcome), describeOutcome(outcome), rate->value});
  }
  return bar(segments);
}

Html intervalChart(const Rate& rate, const std::string& colour) {
  const Html interval = element("rect", {{"class", colour + " interval"},
                                         {"x", percent(rate.low)},
                                         {"width", percent(rate.high - rate.low)},
                                         {"height", "100%"}});
  const Html dot = element(
      "circle", {{"class", colour}, {"cx", percent(rate.value)}, {"cy", "50%"}, {"r", "3.5"}});
  return chart(describeRate(rate), interval + dot);
}

Html rateWithInterval(const std::optional<Rate>& rate) {
  if (!rate) return tag("small", "none activated");
  return tag("b", describeShare(rate->value)) + " " + tag("small", describeInterval(*rate));
}

Html faultLatencies(std::vector<double> toVerdict, std::vector<double> toRecovery) {
  std::vector<Row> rows;
  if (!toVerdict.empty()) rows.push_back(latencyRow("From launch to verdict", toVerdict));
  if (!toRecovery.empty()) rows.push_back(latencyRow("From verdict to recovery", toRecovery));
  return table({"Detected faults", "Samples", "Median", "95th percentile", "Longest"}, "lrrrr",
               rows);
}

}  // namespace twofold::page
