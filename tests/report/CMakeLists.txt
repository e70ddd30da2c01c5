twofold_add_test(report_test SOURCES report_test.cpp summary_test.cpp LIBRARIES twofold_report)
