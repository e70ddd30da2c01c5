#include <cstdio>

#include "cli/commands.h"
#include "cli/schedule_views.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

constexpr int kExitInfeasible = 1;

void refuseToOverwrite(const std::string& plan, const std::string& output) {
  std::error_code ignored;
  if (std::filesystem::equivalent(plan, output, ignored))
    throw UsageError(formatted("{} is the plan itself; name another file to write", output));
}

}  // namespace

int scheduleCommand(const ScheduleArguments& arguments) {
  refuseToOverwrite(arguments.plan, arguments.json);
  refuseToOverwrite(arguments.plan, arguments.gantt);
  const schedule::Plan plan = schedule::readPlan(arguments.plan);
  try {
    const schedule::Schedule found = schedule::findSchedule(plan);
    if (!arguments.json.empty()) writeOutput(arguments.json, scheduleJson(plan, found));
    if (!arguments.gantt.empty()) writeOutput(arguments.gantt, ganttChart(plan, found));
    std::fputs(scheduleTable(plan, found).c_str(), stdout);
    return 0;
  } catch (const schedule::Infeasible& refusal) {
    printMessage(formatted("{}: {}", arguments.plan, refusal.what()));
    if (!arguments.json.empty()) writeOutput(arguments.json, scheduleJson(plan, refusal));
    if (!arguments.gantt.empty()) writeOutput(arguments.gantt, ganttChart(refusal));
    return kExitInfeasible;
  }
}

}  // namespace twofold::cli
