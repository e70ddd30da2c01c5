// A schedule as text, as JSON and as a Gantt chart.
#pragma once

#include <twofold/schedule.h>

namespace twofold::cli {

std::string scheduleTable(const schedule::Plan& plan, const schedule::Schedule& found);
std::string scheduleJson(const schedule::Plan& plan, const schedule::Schedule& found);
std::string scheduleJson(const schedule::Plan& plan, const schedule::Infeasible& refusal);

/// SVG.
std::string ganttChart(const schedule::Plan& plan, const schedule::Schedule& found);

/// Only the message, to take the place of an earlier chart.
std::string ganttChart(const schedule::Infeasible& refusal);

/// Such as "front#3 left#2".
std::string describeItems(const schedule::Plan& plan, const schedule::Job& job);
/// The length, energy and mean power of a cycle.
std::string describeCycle(const schedule::Schedule& found);

}  // namespace twofold::cli
