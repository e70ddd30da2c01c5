#pragma once

#include <variant>

#include <twofold/rays/mapping.h>
#include <twofold/rays/scene.h>

namespace twofold::rays {

/// What a pixel holds.
enum class View : uint8_t {
  /// The surface's normal, from 0 to 1. Black for a miss.
  Normals,
  /// The distance. Infinite for a miss.
  Depth,
  /// 1 if the ray hits anything.
  Silhouette,
  /// The nodes and leaves that the ray visited. Only this view depends on the mapping.
  Heat,
  /// The share of the sky that the surface sees, weighted by the cosine. 1 for a miss.
  Occlusion,
  /// Radiance, by path tracing.
  Path,
  /// The point that was hit. NaN for a miss.
  Points,
};

inline constexpr std::array kViewNames{"normals",   "depth", "silhouette", "heat",
                                       "occlusion", "path",  "points"};
inline constexpr uint32_t kMaxSide = 16384;

struct Shot {
  std::variant<Camera, Lidar> sensor;
  View view = View::Path;
  uint32_t width = 640;
  uint32_t height = 360;
  /// A single sample goes through the pixel's centre. Depth, Heat and Points always take one.
  uint32_t samples = 1;
  /// The most surfaces on a path.
  uint32_t bounces = 4;
  /// Surfaces further away than this do not count for Occlusion.
  float occlusionRange = kInfinity;
};

/// Use it from one thread at a time.
class Renderer {
 public:
  /// Keeps its own copy of the scene. All kernels run under the options' scheme.
  explicit Renderer(const Scene& scene,
                    const Mapping& mapping = Mapping::on(offload::Agent::preferred()),
                    const Options& options = {.scheme = Scheme::None});
  ~Renderer();

  /// Builds the tree that the mapping needs, unless an earlier one did.
  void remap(const Mapping& mapping);
  /// Renders a frame of any size, waits for it, and gives the timeline. The picture stays where it
  /// was accumulated. Throws UsageError for a shot that makes no sense.
  std::vector<Span> render(const Shot& shot);
  /// The last frame, row by row from the top.
  std::vector<Vec3<>> picture();

  const Bvh& bvh() const;
  RunRecord record() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace twofold::rays
