// Reads recorded choices and samples of power.
#include <algorithm>

#include <twofold/governor.h>

#include "realtime/governor/limits.h"
#include "realtime/governor/sheet.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

// Of a folded name. A spreadsheet may have put a multiplication sign for the x.
std::optional<Resolution> resolutionIn(std::string_view name) {
  for (const std::string_view times : {"x", "\u00D7", "\xD7", "*"}) {
    const size_t at = name.find(times);
    if (at == std::string_view::npos) continue;
    const auto width = parseUnsigned(name.substr(0, at));
    const auto height = parseUnsigned(name.substr(at + times.size()));
    if (width && height && std::max(*width, *height) <= UINT32_MAX)
      return Resolution{static_cast<uint32_t>(*width), static_cast<uint32_t>(*height)};
  }
  return std::nullopt;
}

std::optional<double> secondsPer(const std::string& unit) {
  if (unit == "s" || unit == "seconds") return 1;
  if (unit.empty() || unit == "min" || unit == "minutes") return 60;
  if (unit == "h" || unit == "hours") return 3600;
  return std::nullopt;
}

struct TimeColumn {
  Resolution resolution;
  size_t index;
  double secondsPerUnit;
};

std::vector<TimeColumn> timeColumnsOf(const Sheet& sheet) {
  std::vector<TimeColumn> columns;
  const Sheet::Row& headings = sheet.headings();
  for (size_t index = 0; index < headings.fields.size(); ++index) {
    const auto [name, unit] = Sheet::nameAndUnit(headings.fields[index]);
    const auto resolution = resolutionIn(name);
    if (!resolution) {
      if (!name.empty() && std::isdigit(static_cast<unsigned char>(name.front())))
        sheet.refuse(headings, index, "is no resolution such as 1280x720");
      continue;
    }
    const auto seconds = secondsPer(unit);
    if (!seconds) sheet.refuse(headings, index, "has another unit than s, min or h");
    columns.push_back({*resolution, index, *seconds});
  }
  std::ranges::sort(columns, std::greater(),
                    [](const TimeColumn& column) { return column.resolution.pixels(); });
  return columns;
}

}  // namespace

Choices readChoices(const std::string& path) {
  Sheet sheet(path, {"choice"});
  const size_t chosenColumn = sheet.column({"choice"});
  const std::vector<TimeColumn> columns = timeColumnsOf(sheet);
  Choices choices;
  for (const TimeColumn& column : columns) choices.resolutions.push_back(column.resolution);
  if (const auto flaw = flawOfResolutions(choices.resolutions))
    sheet.refuse(sheet.headings(), *flaw);
  for (const Sheet::Row& row : sheet.rows()) {
    Choice& choice = choices.rows.emplace_back();
    const auto chosen = resolutionIn(Sheet::nameAndUnit(row.fields[chosenColumn]).first);
    choice.chosen = std::ranges::find(choices.resolutions, chosen.value_or(Resolution{})) -
                    choices.resolutions.begin();
    if (choice.chosen == columns.size())
      sheet.refuse(row, chosenColumn, "is none of the resolutions in the headings");
    for (const TimeColumn& column : columns) {
      choice.secondsLeft.push_back(sheet.number(row, column.index) * column.secondsPerUnit);
      if (!isPositive(choice.secondsLeft.back()))
        sheet.refuse(row, column.index, "is no time above 0");
    }
  }
  sheet.checkMarks();
  return choices;
}

std::vector<Draw> readSamples(const std::string& path) {
  // The names with a point are nvidia-smi's.
  const Sheet::Names wattsNames{"watts", "power.draw"};
  Sheet sheet(path, wattsNames);
  const size_t utilisation = sheet.column({"utilisation", "utilization", "utilization.gpu"}, "%");
  const size_t megahertz = sheet.column({"megahertz", "clocks.current.sm"}, "MHz");
  const size_t watts = sheet.column(wattsNames, "W");
  std::optional<size_t> memoryWatts;
  if (sheet.find({"memory_watts"})) memoryWatts = sheet.column({"memory_watts"}, "W");
  const bool allInPercent = Sheet::nameAndUnit(sheet.headings().fields[utilisation]).second == "%";
  std::vector<Draw> samples;
  for (const Sheet::Row& row : sheet.rows()) {
    const double whole = allInPercent || row.fields[utilisation].ends_with('%') ? 100 : 1;
    Draw& sample = samples.emplace_back();
    sample.load = {sheet.number(row, utilisation, "%") / whole,
                   sheet.number(row, megahertz, "MHz")};
    sample.watts = sheet.number(row, watts, "W");
    if (memoryWatts && !row.fields[*memoryWatts].empty())
      sample.memoryWatts = sheet.number(row, *memoryWatts, "W");
    if (const auto flaw = flawOfSample(sample)) sheet.refuse(row, *flaw);
  }
  sheet.checkMarks();
  return samples;
}

}  // namespace twofold::governor
