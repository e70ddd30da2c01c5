#include "bench/results.h"

#include <algorithm>
#include <cmath>

#include "record/journal.h"
#include "report/table.h"
#include "support/origin_json.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

double geometricMean(const std::vector<Result>& results, const std::string& variant) {
  double logarithms = 0;
  double count = 0;
  for (const Result& result : results) {
    if (result.variant != variant) continue;
    logarithms += std::log(result.ratio);
    ++count;
  }
  return std::exp(logarithms / count);
}

// Two, or as many as show two digits.
int decimalsFor(double ratio) {
  return ratio > 0 && ratio < 0.1 ? 1 - static_cast<int>(std::floor(std::log10(ratio))) : 2;
}

std::string energyTable(const std::vector<Result>& results) {
  if (std::ranges::none_of(results, [](const Result& result) { return result.joules > 0; }))
    return "";
  std::vector<TableRow> rows{{"joules for a launch"}};
  for (const Result& result : results) {
    if (result.variant == results.front().variant) rows.push_back({result.caseName});
    if (rows.size() == 2) rows.front().push_back(result.variant);
    rows.back().push_back(result.joules ? formatted("{:.4f}", *result.joules) : "-");
  }
  return formatTable(rows, "l" + std::string(rows.front().size() - 1, 'r'));
}

}  // namespace

// Every case has the same variants, the baseline first.
std::string resultsTable(const std::vector<Result>& results, bool withMeans) {
  const std::string& baseline = results.front().variant;
  std::vector<TableRow> rows{{"case", baseline + " (ms)"}};
  TableRow means{"geometric mean", ""};
  for (const Result& result : results) {
    const std::string noise = formatted(" ~{:2.0f}%", 100 * result.spread);
    if (result.variant == baseline) {
      rows.push_back({result.caseName, formatted("{:.4f}", result.medianMs) + noise});
      continue;
    }
    rows.back().push_back(formatted("{:.{}f}x", result.ratio, decimalsFor(result.ratio)) + noise);
    if (rows.size() > 2) continue;
    rows.front().push_back(result.variant);
    means.push_back(formatted("{:.2f}x     ", geometricMean(results, result.variant)));
  }
  if (withMeans) rows.push_back(means);
  return formatTable(rows, "l" + std::string(means.size() - 1, 'r')) +
         formatted("Medians of {} samples; ~ is the distance between the quartiles.\n",
                   results.front().samples) +
         energyTable(results);
}

std::string resultsJson(const std::string& suite, const DeviceInfo& device, const Origin& origin,
                        const std::vector<Result>& results) {
  Json json{{"format", 1}, {"device", device.name}};
  json.update(originToJson(origin));
  json["devices"] = Json::array({deviceToJson(recordOf(device))});
  json["processes"] = Json::array({processToJson(currentProcess())});
  for (const Result& result : results) {
    json["results"].push_back({{"suite", suite},
                               {"case", result.caseName},
                               {"variant", result.variant},
                               {"median_ms", result.medianMs},
                               {"ratio", result.ratio},
                               {"spread", result.spread},
                               {"samples", result.samples}});
    if (result.joules) json["results"].back()["joules"] = *result.joules;
    for (const auto& [key, value] : result.figures) json["results"].back()[key] = value;
    for (const auto& [key, finding] : result.findings) {
      Json& field = json["results"].back()[key];
      std::visit([&](const auto& value) { field = value; }, finding);
    }
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace twofold::bench
