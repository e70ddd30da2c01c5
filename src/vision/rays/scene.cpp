#include <twofold/error.h>
#include <twofold/rays/nodes.h>
#include <twofold/rays/scene.h>

#include "support/text.h"

namespace twofold::rays {
namespace {

void check(const Mesh& mesh, size_t number) {
  const auto refuse = [&](const char* kind, size_t index, const char* flaw) {
    throw UsageError(formatted("{} {} of mesh {} {}", kind, index, number, flaw));
  };
  for (size_t index = 0; index < mesh.faces.size(); ++index) {
    const Face& face = mesh.faces[index];
    for (const uint32_t corner : face.corners) {
      if (corner >= mesh.vertices.size()) refuse("face", index, "names a vertex that is not there");
    }
    if (face.material >= mesh.materials.size())
      refuse("face", index, "names a material that is not there");
  }
  for (size_t index = 0; index < mesh.materials.size(); ++index) {
    if (mesh.materials[index].texture >= std::ssize(mesh.textures))
      refuse("material", index, "names a texture that is not there");
  }
  for (size_t index = 0; index < mesh.textures.size(); ++index) {
    const Texture& texture = mesh.textures[index];
    if (texture.texels.empty() || texture.texels.size() != size_t{texture.width} * texture.height)
      refuse("texture", index, "is empty, or its texels do not fit its size");
  }
}

size_t countTriangles(const Scene& scene) {
  for (size_t number = 0; number < scene.meshes.size(); ++number)
    check(scene.meshes[number], number);
  size_t count = 0;
  for (const Instance& instance : scene.instances) {
    if (instance.mesh >= scene.meshes.size())
      throw UsageError(formatted("an instance names mesh {}, which is not there", instance.mesh));
    count += scene.meshes[instance.mesh].faces.size();
  }
  if (count > kMaxTriangles)
    throw UsageError(formatted("a scene may have {} triangles, not {}", kMaxTriangles, count));
  return count;
}

}  // namespace

std::vector<Triangle<>> Scene::triangles() const {
  std::vector<Triangle<>> all;
  all.reserve(countTriangles(*this));
  for (const Instance& instance : instances) {
    const Mesh& mesh = meshes[instance.mesh];
    const auto at = [&](uint32_t corner) {
      return instance.transform.ofPoint(mesh.vertices[corner].position);
    };
    for (const Face& face : mesh.faces)
      all.push_back({at(face.corners[0]), at(face.corners[1]), at(face.corners[2])});
  }
  return all;
}

Box<> Scene::bounds() const {
  Box<> box = Box<>::empty();
  for (const Triangle<>& triangle : triangles()) {
    for (const Vec3<>& corner : {triangle.a, triangle.b, triangle.c}) {
      if (isInRange(corner)) box.include(corner);
    }
  }
  return box;
}

}  // namespace twofold::rays
