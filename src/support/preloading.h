// Whether the dynamic loader will put a preloaded library into a program. Nothing here allocates,
// so a child of vfork may call it.
#pragma once

#include <array>
#include <climits>

namespace twofold {

using PathBuffer = std::array<char, PATH_MAX>;

/// The file that execvp would run for a command, or null. The result may point into `buffer`.
const char* findCommand(const char* command, PathBuffer& buffer);

/// Stands between a program's path and the obstacle's cause.
inline constexpr const char* kRanUnprotected = " ran out of Twofold's sight, because ";

struct PreloadObstacle {
  /// A clause such as "it is statically linked". Null if the library will be loaded, or if the
  /// program has no way to a GPU.
  const char* cause = nullptr;
  /// The loader would complain about the library, or fail, so LD_PRELOAD must not name it.
  bool rejectsLibrary = false;
};

/// For a script, that of its interpreter. None for a file that cannot be executed at all.
PreloadObstacle obstacleToPreloading(const char* program, const char* library);

}  // namespace twofold
