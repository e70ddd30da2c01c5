find_package(Eigen3 3.4 REQUIRED NO_MODULE)

twofold_add_component(twofold_governor battery.cpp files.cpp governor.cpp least_squares.cpp meter.cpp
                      power_model.cpp preferences.cpp sheet.cpp)
target_link_libraries(twofold_governor PRIVATE Eigen3::Eigen)
twofold_precompile(twofold_governor)
