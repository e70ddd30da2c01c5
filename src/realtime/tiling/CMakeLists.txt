twofold_add_component(twofold_tiling cache_model.cpp clusters.cpp dependencies.cpp measure.cpp plan_file.cpp
                      replay.cpp sequence.cpp steps.cpp tracer.cpp)
