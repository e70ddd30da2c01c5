// What `twofold run` puts into the environment besides its own TWOFOLD_ variables. The preloaded
// library puts the same back for a child that would lose it.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace twofold {

/// Lists that must hold Twofold's library.
inline constexpr const char* kPreloadVariable = "LD_PRELOAD";
inline constexpr const char* kLayersVariable = "OPENCL_LAYERS";

/// Where a list has the entry, whole, or npos. The list may begin with its variable's name.
constexpr size_t placeInList(std::string_view list, std::string_view entry) {
  constexpr std::string_view kBounds = "=: ,";
  size_t place = list.find(entry);
  for (; place != list.npos; place = list.find(entry, place + 1)) {
    const size_t end = place + entry.size();
    if ((place == 0 || kBounds.find(list[place - 1]) != list.npos) &&
        (end == list.size() || kBounds.find(list[end]) != list.npos)) {
      break;
    }
  }
  return place;
}

/// Other preloads stay in front of Twofold's library, but a driver there would get the calls.
constexpr bool hasDriverBefore(std::string_view preloads, std::string_view library) {
  return std::min(preloads.find("libcuda.so"), preloads.find("libOpenCL.so")) <
         placeInList(preloads, library);
}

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
