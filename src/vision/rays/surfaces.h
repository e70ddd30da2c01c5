// A scene as the shading kernel reads it: flat arrays, with indices for pointers. Protection would
// have to mirror all that a pointer in memory could reach.
#pragma once

#include <twofold/rays/scene.h>

namespace twofold::rays {

struct PlacedInstance {
  Transform transform;
  uint32_t firstTriangle, firstFace;
};

struct PlacedMaterial {
  Vec3<> colour, emission;
  /// The width is 0 without a texture.
  uint32_t width, height;
  uint64_t firstTexel;
};

struct SurfacePoint {
  Vec3<> position;
  /// Just off the surface, on the side that the ray came from.
  Vec3<> departure;
  /// Both face the ray.
  Vec3<> normal, faceNormal;
  Vec3<> colour, emission;
};

struct Surfaces {
  SurfacePoint at(const Hit<>& hit, const Vec3<>& direction) const {
    const PlacedInstance& instance = instanceOf(hit.triangle);
    const Transform& transform = instance.transform;
    const Face& face = faces[instance.firstFace + hit.triangle - instance.firstTriangle];
    const Vertex& a = vertices[face.corners[0]];
    const Vertex& b = vertices[face.corners[1]];
    const Vertex& c = vertices[face.corners[2]];
    const auto mix = [&](auto atA, auto atB, auto atC) {
      return atA + (atB - atA) * hit.u + (atC - atA) * hit.v;
    };
    const Triangle<> corners{transform.ofPoint(a.position), transform.ofPoint(b.position),
                             transform.ofPoint(c.position)};
    const Vec3<> faceNormal =
        towards(cross(corners.b - corners.a, corners.c - corners.a), direction * -1.0F);
    const Vec3<> position = mix(corners.a, corners.b, corners.c);
    const float clearance = 0x1p-17F * (largestMagnitude(corners.a) + largestMagnitude(corners.b) +
                                        largestMagnitude(corners.c));
    const PlacedMaterial& material = materials[face.material];
    return {position,
            position + faceNormal * clearance,
            towards(transform.ofNormal(mix(a.normal, b.normal, c.normal)), faceNormal),
            faceNormal,
            colourAt(material, mix(a.u, b.u, c.u), mix(a.v, b.v, c.v)),
            material.emission};
  }

  const PlacedInstance* instances;
  const Face* faces;
  const Vertex* vertices;
  const PlacedMaterial* materials;
  const Vec3<>* texels;
  const Light* lights;
  uint32_t instanceCount, lightCount;
  Vec3<> sky;

 private:
  /// Of length 1 and on the side of `side`, which stands in for a vector without a direction.
  static Vec3<> towards(const Vec3<>& vector, const Vec3<>& side) {
    const float size = largestMagnitude(vector);
    if (!(size > 1e-36F && size < kInfinity)) return side;
    return normalised(vector * ((dot(vector, side) < 0 ? -1.0F : 1.0F) / size));
  }

  const PlacedInstance& instanceOf(uint32_t triangle) const {
    uint32_t first = 0;
    for (uint32_t count = instanceCount; count > 1; count -= count / 2) {
      if (instances[first + count / 2].firstTriangle <= triangle) first += count / 2;
    }
    return instances[first];
  }

  Vec3<> colourAt(const PlacedMaterial& material, float u, float v) const {
    if (material.width == 0) return material.colour;
    struct Between {
      Between(float share, uint32_t size) {
        const float place = max(share - floor(share), 0.0F) * toFloats(size) + 0.5F;
        after = static_cast<uint32_t>(place) % size;
        before = (after == 0 ? size : after) - 1;
        weight = place - floor(place);
      }
      uint32_t before, after;
      float weight;
    };
    const Between x(u, material.width);
    const Between y(-v, material.height);
    const auto inRow = [&](uint64_t row) {
      const Vec3<>* line = texels + material.firstTexel + row * material.width;
      return line[x.before] * (1 - x.weight) + line[x.after] * x.weight;
    };
    return material.colour * (inRow(y.before) * (1 - y.weight) + inRow(y.after) * y.weight);
  }
};

}  // namespace twofold::rays
