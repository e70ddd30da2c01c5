#include "cli/realtime/schedule_views.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "realtime/schedule/plan.h"
#include "report/table.h"
#include "runtime/config/settings.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

using namespace schedule;
using Json = nlohmann::ordered_json;

// As EnergySource.
constexpr std::array kSourcePhrases{"is from the user's figures", "was measured by RAPL",
                                    "was measured by NVML", "was measured by NVML and RAPL"};

std::string inMs(Duration time) { return formatted("{:.3f}", inMilliseconds(time)); }

std::string describeCosts(const Plan& plan) {
  const auto line = [](const char* processor, EnergySource source) {
    return formatted("The {}'s energy {}.\n", processor,
                     kSourcePhrases.at(static_cast<size_t>(source)));
  };
  std::string text = plan.cpu ? line("CPU", plan.cpu->energySource) : "";
  if (plan.gpu) {
    text += line("GPU", plan.gpu->energySource);
    if (plan.gpu->scheme)
      text += formatted("The GPU's costs are for the scheme {}.\n", nameOf(*plan.gpu->scheme));
  }
  return text + (plan.reexecution ? "Each job is followed by the time to run it again.\n" : "");
}

Json jsonOf(Fraction seconds) {
  const Fraction lowest = inLowestTerms(seconds);
  return {{"numerator", lowest.numerator}, {"denominator", lowest.denominator}};
}

Json jsonOf(const Plan& plan, Item item) {
  return {{"stream", plan.streams[item.stream].name},
          {"number", item.number},
          {"arrival_ns", arrivalOf(plan, item).count()},
          {"deadline_ns", deadlineOf(plan, item).count()}};
}

Json headOf(bool feasible) { return {{"format", 1}, {"kind", "schedule"}, {"feasible", feasible}}; }

std::string textOf(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string describeItems(const Plan& plan, const Job& job) {
  std::vector<std::string> names;
  names.reserve(job.items.size());
  for (const Item item : job.items)
    names.push_back(formatted("{}#{}", plan.streams[item.stream].name, item.number));
  return join(names, " ");
}

std::string describeCycle(const Schedule& found) {
  const double seconds = found.cycle().seconds();
  return formatted("A cycle of {:.6g} ms ({}) takes {:.6g} mJ, or {:.4g} W.", 1e3 * seconds,
                   counted(found.hyperperiods, "hyperperiod", "hyperperiods"), 1e3 * found.joules,
                   found.joules / seconds);
}

std::string scheduleTable(const Plan& plan, const Schedule& found) {
  std::vector<TableRow> rows{{"on", "start (ms)", "end (ms)", "due (ms)", "mJ", "items"}};
  for (const Job& job : found.jobs) {
    Duration due = Duration::max();
    for (const Item item : job.items) due = std::min(due, deadlineOf(plan, item));
    rows.push_back({job.core ? formatted("core {}", *job.core) : "GPU", inMs(job.start),
                    inMs(job.start + job.time), inMs(due), formatted("{:.3f}", 1e3 * job.joules),
                    describeItems(plan, job)});
  }
  std::string text = formatTable(rows, "lrrrrl") + describeCycle(found) + "\n";
  if (found.coreShift != 0) {
    text += formatted("With each cycle a job moves from core c to core (c + {}) mod {}.\n",
                      found.coreShift, plan.cpu->cores);
  }
  return text + describeCosts(plan);
}

std::string scheduleJson(const Plan& plan, const Schedule& found) {
  Json json = headOf(true);
  json["hyperperiod_seconds"] = jsonOf(found.hyperperiod);
  json["hyperperiods"] = found.hyperperiods;
  json["core_shift"] = found.coreShift;
  json["joules"] = found.joules;
  json["energy_from"] = {{"cpu", plan.cpu ? Json(nameOf(plan.cpu->energySource)) : Json()},
                         {"gpu", plan.gpu ? Json(nameOf(plan.gpu->energySource)) : Json()}};
  json["scheme"] = plan.gpu && plan.gpu->scheme ? Json(nameOf(*plan.gpu->scheme)) : Json();
  for (const Job& job : found.jobs) {
    Json items;
    for (const Item item : job.items) items.push_back(jsonOf(plan, item));
    json["jobs"].push_back({{"core", job.core ? Json(*job.core) : Json()},
                            {"start_ns", job.start.count()},
                            {"time_ns", job.time.count()},
                            {"slack_ns", job.slack.count()},
                            {"joules", job.joules},
                            {"items", items}});
  }
  return textOf(json);
}

std::string scheduleJson(const Plan& plan, const Infeasible& refusal) {
  Json json = headOf(false);
  json["unserved"] = jsonOf(plan, refusal.item);
  json["proven"] = refusal.proven;
  json["reason"] = refusal.what();
  return textOf(json);
}

}  // namespace twofold::cli
