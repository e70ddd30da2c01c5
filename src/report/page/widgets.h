// The parts that the page's sections are made of. page.css has their looks.
#pragma once

#include "report/outcome_counts.h"
#include "report/page/html.h"

namespace twofold::page {

/// With its thousands grouped.
std::string number(uint64_t count);

/// A name or command from a record.
Html code(const std::string& text);
/// Shortened if it is long, and then whole in a tooltip.
Html kernelName(const std::string& name);
/// Small print.
Html remark(const Html& text);
/// Nothing, if it has no content.
Html section(const std::string& title, const Html& content);

/// Named values, without the empty ones.
Html facts(const std::vector<std::pair<const char*, Html>>& entries);

using Row = std::vector<Html>;

/// `alignment` has an 'l' or an 'r' for each column, or a 'c' for one of charts. A long table is
/// folded after its first rows, and a very long one is cut, which it says.
Html table(const Row& header, std::string_view alignment, const std::vector<Row>& rows);

struct Segment {
  /// The class that gives its colour.
  std::string colour;
  std::string label;
  /// From 0 to 1.
  double share = 0;
};

Html bar(const std::vector<Segment>& segments);
Html swatch(const std::string& colour, const std::string& label);

/// The activated trials, by outcome.
Html outcomeBar(const OutcomeCounts& counts);

/// A dot within its interval, on a scale from 0 to 100%.
Html intervalChart(const Rate& rate, const std::string& colour);
/// The share, over its interval in small print.
Html rateWithInterval(const std::optional<Rate>& rate);

/// Median, 95th percentile and longest of each. Nothing, if both are empty.
Html faultLatencies(std::vector<double> toVerdict, std::vector<double> toRecovery);

}  // namespace twofold::page
