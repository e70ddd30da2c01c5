# Whoever links these also links the runtime: the program the shared library, the benchmark its own.
add_library(twofold_packets STATIC classifier.cpp replay.cpp rules.cpp traffic.cpp)
target_include_directories(twofold_packets PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
twofold_embed(twofold_packets classifierSource classify.cl)
twofold_embed_as_ptx(twofold_packets classifierPtx ptx_builtins.cl classify.cl)

add_library(twofold_packet_readers STATIC read_frame.cpp read_rules.cpp)
target_link_libraries(twofold_packet_readers PUBLIC twofold_packets twofold_support)

find_library(TWOFOLD_PCAP pcap)
find_path(TWOFOLD_PCAP_HEADERS pcap/pcap.h)
if(TWOFOLD_PCAP AND TWOFOLD_PCAP_HEADERS)
  add_executable(classify-packets main.cpp read_capture.cpp)
  target_link_libraries(classify-packets PRIVATE twofold_packet_readers twofold_report Twofold::runtime CLI11::CLI11
                        ${TWOFOLD_PCAP})
  # It only parses arguments and prints, and CLI11 takes long to optimise.
  set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()
