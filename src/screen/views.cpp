#include "screen/views.h"

#include <algorithm>

#include <sched.h>
#include <unistd.h>

#include "report/table.h"
#include "support/origin_json.h"
#include "support/text.h"

namespace twofold::screen {
namespace {

constexpr int kFormat = 1;

std::string named(const std::vector<uint32_t>& units) {
  return formatted("{} {}", units.size() == 1 ? "unit" : "units", describeRanges(units));
}

UnitTally totalOf(const WorkResult& work) {
  UnitTally total;
  for (const auto& [unit, tally] : work.units) {
    total.groups += tally.groups;
    total.wrong += tally.wrong;
  }
  return total;
}

std::string findingsOf(const DeviceResult& result, const WorkResult& work) {
  if (!work.unavailable.empty()) return "not run: " + work.unavailable;
  std::vector<std::string> findings;
  if (const std::vector<uint32_t> bad = work.badUnits(); !bad.empty()) {
    uint64_t groups = 0;
    for (const uint32_t unit : bad) groups += work.units.at(unit).groups;
    findings.push_back(formatted("{} WRONG in {} of {}", named(bad), totalOf(work).wrong,
                                 counted(groups, "group", "groups")));
  }
  if (work.unexplainedRounds != 0) {
    findings.push_back(formatted("WRONG in {}, with no unit to blame",
                                 counted(work.unexplainedRounds, "round", "rounds")));
  }
  if (const std::vector<uint32_t> untested = result.untestedUnits(work); !untested.empty())
    findings.push_back(named(untested) + " untested");
  if (result.unnamedUnits() != 0)
    findings.push_back(counted(result.unnamedUnits(), "unit", "units") + " of unknown id untested");
  if (!work.error.empty()) findings.push_back("stopped: " + join(split(work.error, "\n"), " "));
  return findings.empty() ? "ok" : printable(join(findings, "; "));
}

std::string conclusionOf(const DeviceResult& result) {
  const Verdict verdict = result.verdict();
  if (verdict == Verdict::Pass) {
    return formatted("{} agreed in all the work that was run, for {:.1f} s",
                     named(result.knownUnits()), result.seconds);
  }
  if (verdict == Verdict::Incomplete) {
    return result.device.hasUnitIds()
               ? "no wrong result, but not every unit did all the work"
               : "no wrong result, but Twofold cannot read this device's unit ids";
  }
  const std::vector<uint32_t> bad = result.badUnits();
  if (!bad.empty()) return named(bad) + " gave wrong results";
  return "results were wrong, but follow no unit; suspect shared hardware, the driver or the host";
}

// A CPU device may be less than the machine. Empty if it is not.
std::string noteOnHiddenCpus(const DeviceResult& result) {
  const long online = sysconf(_SC_NPROCESSORS_ONLN);
  if (!result.device.isCpu || !result.device.hasUnitIds() || std::ssize(result.seenUnits) >= online)
    return "";
  std::string note = formatted("work reached {} of this machine's {} logical CPUs",
                               result.seenUnits.size(), online);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < online)
    note += formatted("; the affinity of this process allows {}", CPU_COUNT(&allowed));
  return note;
}

Json workToJson(const DeviceResult& result, const WorkResult& work) {
  Json bad = Json::array();
  for (const uint32_t unit : work.badUnits()) {
    const UnitTally& tally = work.units.at(unit);
    bad.push_back({{"unit", unit}, {"groups", tally.groups}, {"wrong", tally.wrong}});
  }
  return {{"name", work.name},
          {"unavailable", textOrNull(work.unavailable)},
          {"error", textOrNull(work.error)},
          {"known_answer", work.hasKnownAnswer},
          {"rounds", work.rounds},
          {"groups", totalOf(work).groups},
          {"disagreements", bad},
          {"unexplained_rounds", work.unexplainedRounds},
          {"untested_units", result.untestedUnits(work)}};
}

Json deviceToJson(const DeviceResult& result) {
  Json work = Json::array();
  for (const WorkResult& one : result.work) work.push_back(workToJson(result, one));
  return {{"name", result.device.name},
          {"uuid", textOrNull(result.device.uuid)},
          {"driver", result.device.driver},
          {"pci_address", textOrNull(result.device.pciAddress)},
          {"verdict", nameOf(result.verdict())},
          {"seconds", result.seconds},
          {"units", result.knownUnits()},
          {"unnamed_units", result.unnamedUnits()},
          {"bad_units", result.badUnits()},
          {"note", textOrNull(noteOnHiddenCpus(result))},
          {"work", work}};
}

}  // namespace

std::string describe(const DeviceResult& result) {
  std::vector<TableRow> rows{{"work", "rounds", "groups", "units", "result"}};
  for (const WorkResult& work : result.work) {
    rows.push_back({work.name, std::to_string(work.rounds), std::to_string(totalOf(work).groups),
                    std::to_string(work.units.size()), findingsOf(result, work)});
  }
  const DeviceInfo& device = result.device;
  const std::string note = noteOnHiddenCpus(result);
  return formatted("{}, {}\n{}{}{}: {}\n", printable(device.name),
                   device.uuid.empty() ? "no UUID" : device.uuid, formatTable(rows, "lrrrl"),
                   note.empty() ? "" : "note: " + note + "\n", nameOf(result.verdict()),
                   conclusionOf(result));
}

std::string toJson(const std::vector<DeviceResult>& results, std::optional<PlantedFault> fault,
                   bool finished, const Origin& origin) {
  Json devices = Json::array();
  for (const DeviceResult& result : results) devices.push_back(deviceToJson(result));
  Json record{{"format", kFormat},
              {"verdict", finished ? nameOf(worstVerdict(results)) : "running"},
              {"planted_fault", fault ? Json{{"unit", fault->unit}, {"bit", fault->bit}} : Json()},
              {"screened", devices}};
  record.update(originToJson(origin));
  record["processes"] = Json::array({processToJson(currentProcess())});
  return record.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace twofold::screen
