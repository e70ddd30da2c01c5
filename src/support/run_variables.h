// What `twofold run` puts into the environment besides its own TWOFOLD_ variables. The preloaded
// library puts the same back for a child that would lose it.
#pragma once

#include <array>
#include <utility>

namespace twofold {

/// Lists that must hold Twofold's library.
inline constexpr const char* kPreloadVariable = "LD_PRELOAD";
inline constexpr const char* kLayersVariable = "OPENCL_LAYERS";

/// A list and its entry. AddressSanitizer otherwise refuses to start behind a preloaded library.
inline constexpr std::pair kSanitizerOption{"ASAN_OPTIONS", "verify_asan_link_order=0"};

/// Set unless the user has. Binaries that these saved in an unprotected run would come without
/// their source.
inline constexpr std::array kCacheSwitches{std::pair{"PYOPENCL_NO_CACHE", "1"},
                                           std::pair{"OPENCV_OPENCL_CACHE_ENABLE", "0"}};

/// JAX would otherwise take three quarters of the device at once, and leave no room for mirrors.
inline constexpr std::pair kJaxSwitch{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"};

/// Folders that only the user who started the run can enter.
inline constexpr const char* kCacheVariable = "TWOFOLD_CACHE_DIR";
inline constexpr const char* kCupyCacheVariable = "CUPY_CACHE_DIR";

}  // namespace twofold
