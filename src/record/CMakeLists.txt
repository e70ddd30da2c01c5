add_library(twofold_record STATIC event_log.cpp fault.cpp journal.cpp journal_reader.cpp
            notice_board.cpp run_link.cpp)
target_link_libraries(twofold_record PUBLIC twofold_device PRIVATE nlohmann_json::nlohmann_json)
