add_subdirectory(image)
add_subdirectory(rays)
