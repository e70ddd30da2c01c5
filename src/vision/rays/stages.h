// The renderer's kernels, but for intersection. None uses an atomic, so every scheme protects them,
// and a picture has the same bits in every run.
#pragma once

#include "vision/rays/shading.h"

namespace twofold::rays {

using Task = TaskGraph::Task;

/// The rays of a batch, each with the path that it belongs to.
struct Wave {
  Records<Ray> rays;
  Records<Path> paths;
};

/// Gives each item of the batch a pixel: in strips, so that neighbours form tiles, or at random.
void permute(const Task& task, const Shot& shot, bool shuffles, uint32_t* pixels);

void generate(const Task& task, const Shot& shot, const uint32_t* pixels, Wave wave);

struct ShadingBuffers {
  Wave wave;
  Records<Hit> hits;
  Records<Deposit> deposits;
  // A view that has no use for these leaves them alone.
  const uint32_t* visits;
  Records<Ray> shadows;
  Wave next;
};

void shade(const Task& task, const Shot& shot, const Surfaces& scene,
           const ShadingBuffers& buffers);

/// No two items of a batch, and no two batches, share a pixel.
void accumulate(const Task& task, const Shot& shot, Records<Path> paths, Records<Deposit> deposits,
                Records<Hit> blockers, Vec3<>* picture);

/// Moves the rays that go on to the front, in order, and sets the batch's live count. Each of
/// `scratch` has a byte for each item.
void compact(const Task& task, Wave from, Wave to, std::array<uint32_t*, 3> scratch);

inline bool castsShadows(View view) { return view == View::Occlusion || view == View::Path; }

}  // namespace twofold::rays
