#include "runtime/memory/resolver.h"

#include <algorithm>

namespace twofold {
namespace {

class GivenArguments : public PointerSource {
 public:
  explicit GivenArguments(std::span<const LaunchArgument> given) : given_(given) {}

  std::string parameter(size_t index, size_t /*size*/) override {
    if (index >= given_.size())
      throw Unprotectable(ReasonCode::InvalidLaunch, "it was given too few arguments");
    const DeviceArgument& value = given_[index].value;
    const auto* bytes = std::get_if<std::string>(&value);
    return bytes ? *bytes : std::get<std::string>(byValue(memoryOf(value).address()));
  }

  LaunchArgument pointer(uint64_t address, const ArgumentInfo& use) override {
    if (use.kind == ArgumentKind::Image) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it uses a texture or a surface, which only 'twofold run' can follow");
    }
    const LaunchArgument& argument = given_[use.source.parameter];
    const auto* memory = std::get_if<std::shared_ptr<Memory>>(&argument.value);
    if (!memory) return {byValue(address)};
    return {*memory, argument.region, *memory};
  }

 private:
  std::span<const LaunchArgument> given_;
};

}  // namespace

uint64_t PointerSource::variable(const std::string& /*symbol*/) {
  throw Unprotectable(ReasonCode::UnsupportedMemory, "it uses a variable of its module");
}

std::vector<LaunchArgument> resolveArguments(const KernelManifest& manifest,
                                             PointerSource& source) {
  std::vector<LaunchArgument> arguments;
  arguments.reserve(manifest.arguments.size());
  for (const ArgumentInfo& info : manifest.arguments) {
    if (info.kind == ArgumentKind::Value) {
      arguments.push_back({source.parameter(arguments.size(), info.bytes)});
      continue;
    }
    uint64_t address = 0;
    if (info.source.symbol.empty()) {
      const auto& bytes = std::get<std::string>(arguments.at(info.source.parameter).value);
      bytes.copy(reinterpret_cast<char*>(&address), sizeof address,
                 std::min<size_t>(info.source.offset, bytes.size()));
    } else {
      address = source.variable(info.source.symbol);
    }
    arguments.push_back(source.pointer(address, info));
  }
  if (!manifest.followsPointers) return arguments;
  const size_t own = arguments.size();
  for (LaunchArgument& other : source.allInReach()) {
    if (std::ranges::count(std::span(arguments).first(own), other.surrounding,
                           &LaunchArgument::surrounding) == 0)
      arguments.push_back(std::move(other));
  }
  return arguments;
}

std::vector<LaunchArgument> resolveArguments(const KernelManifest& manifest,
                                             std::span<const LaunchArgument> given) {
  GivenArguments source(given);
  return resolveArguments(manifest, source);
}

LaunchArgument pointerInto(const std::shared_ptr<Allocation>& allocation,
                           const std::shared_ptr<Memory>& whole, size_t offset) {
  return {
      offset == 0 ? whole : whole->view(offset, 0), {allocation, {0, allocation->size()}}, whole};
}

}  // namespace twofold
