add_subdirectory(schedule)
add_subdirectory(service)
add_subdirectory(tiling)
add_subdirectory(governor)
