#include <cstdio>

#include "cli/commands.h"
#include "cli/realtime/schedule_views.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

constexpr int kExitInfeasible = 1;

}  // namespace

int scheduleCommand(const ScheduleArguments& arguments) {
  checkOutputs({{"--json", arguments.json, FileKind::Schedule},
                {"--gantt", arguments.gantt, FileKind::Chart}},
               {arguments.plan});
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
