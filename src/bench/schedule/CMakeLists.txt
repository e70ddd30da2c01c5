twofold_add_suite(twofold_schedule_suite instances.cpp optimum.cpp suite.cpp)
