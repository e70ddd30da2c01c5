#pragma once

#include <cmath>
#include <filesystem>

#include <twofold/rays.h>

#include "offload/on_agent.h"
#include "support/files.h"

namespace twofold::rays::test {

using offload::Agent;
using offload::test::OnAgent;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
inline constexpr const char* kBunny = "/usr/share/glmark2/models/bunny.obj";
inline constexpr const char* kAssimpModels = "/usr/share/assimp/models/";

/// The message of the UsageError that it throws.
inline std::string refusalOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "(it was not refused)";
}

template <class T>
bool sameBits(const T& a, const T& b) {
  using Words = std::array<uint32_t, sizeof(T) / 4>;
  return std::bit_cast<Words>(a) == std::bit_cast<Words>(b);
}

template <class T>
size_t differences(const std::vector<T>& a, const std::vector<T>& b) {
  EXPECT_EQ(a.size(), b.size());
  size_t count = 0;
  for (size_t index = 0; index < a.size(); ++index) count += !sameBits(a[index], b.at(index));
  return count;
}

inline Scene sceneOf(Mesh mesh) { return {.meshes = {std::move(mesh)}, .instances = {{}}}; }

/// A folder that is removed afterwards.
class Folder {
 public:
  std::string operator/(const std::string& name) const { return folder_.path() / name; }
  std::string write(const std::string& name, std::string_view bytes) const {
    replaceFile(*this / name, bytes);
    return *this / name;
  }

 private:
  TemporaryDirectory folder_;
};

}  // namespace twofold::rays::test
