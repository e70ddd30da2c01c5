// Judges a schedule by the plan alone. It calls nothing of the planner's, and rounds nothing.
#pragma once

#include <twofold/schedule.h>

namespace twofold::test {

/// The first thing that is wrong with it, or "".
std::string flawIn(const schedule::Plan& plan, const schedule::Schedule& schedule);

/// findSchedule, but a flaw fails the test.
schedule::Schedule checkedSchedule(const schedule::Plan& plan);

}  // namespace twofold::test
