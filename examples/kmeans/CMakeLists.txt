# Whoever links these also links the runtime: the program the shared library, the benchmark its own.
add_library(twofold_kmeans STATIC kmeans.cpp points.cpp reference.cpp)
target_include_directories(twofold_kmeans PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
twofold_embed(twofold_kmeans kmeansSource kmeans.cl)
twofold_embed_as_ptx(twofold_kmeans kmeansPtx ptx_builtins.cl kmeans.cl)

add_library(twofold_kmeans_study STATIC experiment.cpp read_points.cpp views.cpp)
target_link_libraries(twofold_kmeans_study PUBLIC twofold_kmeans twofold_report)

add_executable(guarded-kmeans main.cpp)
target_link_libraries(guarded-kmeans PRIVATE twofold_kmeans_study Twofold::runtime CLI11::CLI11)
# It only parses arguments and prints, and CLI11 takes long to optimise.
target_compile_options(guarded-kmeans PRIVATE -O0)
