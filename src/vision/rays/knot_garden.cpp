#include <cmath>
#include <functional>

#include <twofold/error.h>
#include <twofold/rays/nodes.h>
#include <twofold/rays/scene.h>

#include "support/text.h"

namespace twofold::rays {
namespace {

constexpr int kKnots = 12;
constexpr float kGroundSize = 36;

using Surface = std::function<Vec3<>(float u, float v)>;

/// `aspect` is the steps in u over those in v. Closed surfaces share their seams' positions.
Mesh tessellate(const Surface& surface, double triangles, double aspect, bool isClosed) {
  constexpr float kStep = 5e-4F;
  const auto rows = static_cast<uint32_t>(std::max(3.0, std::sqrt(triangles / 2 / aspect)));
  const auto columns = static_cast<uint32_t>(std::max(3.0, triangles / 2 / rows + 0.5));
  const auto share = [&](uint32_t step, uint32_t steps) {
    return static_cast<float>(isClosed ? step % steps : step) / static_cast<float>(steps);
  };
  Mesh mesh;
  for (uint32_t row = 0; row <= rows; ++row) {
    for (uint32_t column = 0; column <= columns; ++column) {
      const float u = share(column, columns);
      const float v = share(row, rows);
      const Vec3<> point = surface(u, v);
      const Vec3<> normal = cross(surface(u + kStep, v) - point, surface(u, v + kStep) - point);
      mesh.vertices.push_back({point, normalised(normal), point.x / 2, point.z / 2});
      if (row == rows || column == columns) continue;
      const uint32_t here = row * (columns + 1) + column;
      const uint32_t below = here + columns + 1;
      mesh.faces.push_back({{here, here + 1, below + 1}, 0});
      mesh.faces.push_back({{here, below + 1, below}, 0});
    }
  }
  return mesh;
}

float heightAt(float x, float z) {
  return 0.25F * onCircle(x / 9).sine * onCircle(z / 7).cosine + 0.012F * z * min(z, 0.0F) +
         0.03F * min(z + 8, 0.0F) * min(z + 8, 0.0F);
}

Mesh ground(double triangles) {
  constexpr uint32_t kTexels = 64;
  Mesh mesh = tessellate(
      [](float u, float v) {
        const float x = (u - 0.5F) * kGroundSize;
        const float z = (v - 0.6F) * kGroundSize;
        return Vec3<>{x, heightAt(x, z), z};
      },
      triangles, 1, false);
  Texture tiles{kTexels, kTexels};
  for (uint32_t texel = 0; texel < kTexels * kTexels; ++texel) {
    const bool isLight = (texel % kTexels < kTexels / 2) == (texel / kTexels < kTexels / 2);
    tiles.texels.push_back(isLight ? Vec3<>{0.75F, 0.72F, 0.66F} : Vec3<>{0.34F, 0.36F, 0.4F});
  }
  mesh.textures = {tiles};
  mesh.materials = {{.colour = {1, 1, 1}, .texture = 0}};
  return mesh;
}

/// A tube that winds around an upright ring.
Mesh knot(double triangles, float laps, float twists, const Vec3<>& colour) {
  const auto ring = [=](float u) {
    const auto [cosine, sine] = onCircle(u * laps);
    return Vec3<>{cosine, sine, 0};
  };
  const auto outward = [=](float u) {
    const auto [cosine, sine] = onCircle(u * twists);
    return ring(u) * cosine + Vec3<>{0, 0, sine};
  };
  const auto curve = [=](float u) { return ring(u) * 0.75F + outward(u) * 0.33F; };
  Mesh mesh = tessellate(
      [=](float u, float v) {
        const Vec3<> across = normalised(cross(curve(u + 0.01F) - curve(u - 0.01F), outward(u)));
        const auto [cosine, sine] = onCircle(v);
        return curve(u) + (outward(u) * cosine + across * sine) * 0.15F;
      },
      triangles, 12, true);
  mesh.materials = {{.colour = colour}};
  return mesh;
}

}  // namespace

Scene knotGarden(size_t triangles) {
  if (triangles > kMaxTriangles)
    throw UsageError(formatted("a scene may have {} triangles, not {}", kMaxTriangles, triangles));
  const double inKnot = 0.75 * static_cast<double>(triangles) / kKnots;
  Scene scene{.instances = {{}},
              .cameras = {{.eye = {0.4F, 5.2F, 10.5F}, .target = {0, 0.8F, 0}, .degrees = 36}},
              .lights = {{{{-14, 18, 12}, 2}, {1500, 1350, 1100}}},
              .sky = {0.3F, 0.37F, 0.5F}};
  scene.meshes.push_back(ground(0.25 * static_cast<double>(triangles)));
  scene.meshes.push_back(knot(inKnot, 2, 3, {0.8F, 0.16F, 0.1F}));
  scene.meshes.push_back(knot(inKnot, 3, 4, {0.1F, 0.4F, 0.75F}));
  scene.meshes.push_back(knot(inKnot, 2, 5, {0.85F, 0.6F, 0.1F}));
  for (uint32_t number = 0; number < kKnots; ++number) {
    const uint32_t row = number / 4;
    const float x = (static_cast<float>(number % 4) - 1.5F) * (2.7F + 0.5F * toFloats(row));
    const float z = 2.6F - 3.4F * toFloats(row);
    const float degrees = toFloats(number * 47 % 100) - 50;
    scene.instances.push_back(
        {1 + number % 3, Transform::placing({x, heightAt(x, z) + 1.1F, z}, degrees)});
  }
  return scene;
}

}  // namespace twofold::rays
