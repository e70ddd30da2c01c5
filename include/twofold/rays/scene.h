// Meshes, their instances, cameras and lights. Colours are linear.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <twofold/rays/sensors.h>

namespace twofold::rays {

struct Vertex {
  Vec3<> position;
  /// Zero for that of the face.
  Vec3<> normal;
  float u, v;
};

struct Face {
  std::array<uint32_t, 3> corners;
  uint32_t material;
};

/// It repeats. The first row is the top, where v is 1.
struct Texture {
  uint32_t width = 0;
  uint32_t height = 0;
  std::vector<Vec3<>> texels;
};

/// A matt surface.
struct Material {
  Vec3<> colour{0.7F, 0.7F, 0.7F};
  Vec3<> emission{};
  /// One of the mesh's, which multiplies the colour, or -1.
  int texture = -1;
};

struct Mesh {
  std::vector<Vertex> vertices;
  std::vector<Face> faces;
  std::vector<Material> materials{Material{}};
  std::vector<Texture> textures;
  /// All that it was read from.
  std::vector<std::string> files;
};

/// The images of the axes and of the origin.
struct Transform {
  /// Scales, turns about y, and then moves.
  static Transform placing(const Vec3<>& offset, float degrees = 0, float scale = 1) {
    const auto [cosine, sine] = onCircle(degrees / 360);
    return {
        Vec3<>{cosine, 0, -sine} * scale, {0, scale, 0}, Vec3<>{sine, 0, cosine} * scale, offset};
  }
  Vec3<> ofPoint(const Vec3<>& point) const {
    return x * point.x + y * point.y + z * point.z + offset;
  }
  /// Of any length and sign.
  Vec3<> ofNormal(const Vec3<>& normal) const {
    return cross(y, z) * normal.x + cross(z, x) * normal.y + cross(x, y) * normal.z;
  }

  Vec3<> x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1}, offset{};
};

struct Instance {
  uint32_t mesh = 0;
  Transform transform;
};

/// A glowing ball, or with radius 0 a point.
struct Light {
  Sphere<> ball;
  /// The irradiance at a distance of 1.
  Vec3<> intensity;
};

struct Scene {
  /// The faces of each instance in turn, in the world's coordinates. Throws UsageError if an index
  /// in the scene refers to nothing, or if there are more than kMaxTriangles.
  std::vector<Triangle<>> triangles() const;
  /// Of the points that are in range. Empty if there are none.
  Box<> bounds() const;

  std::vector<Mesh> meshes;
  std::vector<Instance> instances;
  std::vector<Camera> cameras;
  std::vector<Light> lights;
  /// What a ray that hits nothing sees.
  Vec3<> sky{1, 1, 1};
};

/// Reads a Wavefront OBJ file with its materials and textures. Throws a UsageError with the line
/// and the cause if it is damaged or has no face. What it can do without goes to `warnings`.
Mesh loadObj(const std::string& path, std::vector<std::string>& warnings);

/// Twelve knots on tiled hills, with a camera and a light, in about so many triangles.
Scene knotGarden(size_t triangles);

}  // namespace twofold::rays
