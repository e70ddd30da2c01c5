#include <twofold/error.h>
#include <twofold/rays/scene.h>

#include "support/files.h"

// What follows the first '@' is the file m.mtl.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace twofold;
  static const TemporaryDirectory folder;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const size_t cut = bytes.find('@');
  replaceFile(folder.path() / "m.obj", bytes.substr(0, cut));
  replaceFile(folder.path() / "m.mtl", cut == bytes.npos ? "" : bytes.substr(cut + 1));
  rays::Scene scene{.instances = {{}}};
  try {
    std::vector<std::string> warnings;
    scene.meshes.push_back(rays::loadObj(folder.path() / "m.obj", warnings));
  } catch (const UsageError&) {
    return 0;
  }
  // It throws if an index refers to nothing.
  scene.triangles();
  return 0;
}
