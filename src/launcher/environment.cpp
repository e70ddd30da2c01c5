#include "launcher/environment.h"

#include <twofold/error.h>

#include "device/opencl/pocl_affinity.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/cache.h"
#include "support/installation.h"
#include "support/run_variables.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

// It is PoCL's default. Saying so keeps the preloaded library from choosing otherwise.
constexpr std::pair kUnpinnedPocl{"POCL_AFFINITY", "0"};

// A process that has changed its user must reach the socket and the link in it, but list nothing.
std::unique_ptr<TemporaryDirectory> tryCreateDirectory() {
  try {
    auto directory = std::make_unique<TemporaryDirectory>();
    std::error_code ignored;
    fs::permissions(directory->path(), fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add, ignored);
    return directory;
  } catch (const UsageError&) {
    return nullptr;
  }
}

fs::path createPrivateFolder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directory(folder, ignored);
  fs::permissions(folder, fs::perms::owner_all, ignored);
  return folder;
}

}  // namespace

fs::path libraryToPreload(const std::string& name, const fs::path& directory) {
  fs::path library = installedFile("lib/" + name);
  if (!fs::exists(library))
    throw UsageError(formatted("{} is missing; install or build Twofold again", library.string()));
  // These separate the entries of LD_PRELOAD, which has no quoting.
  if (library.string().find_first_of(" :") == std::string::npos) return library;
  if (directory.empty()) {
    throw UsageError(formatted("the path {} has a space or a colon, so TMPDIR must be writable",
                               library.string()));
  }
  fs::path link = directory / library.filename();
  fs::create_symlink(library, link);
  return link;
}

Interception::Interception(const Options& options, const std::optional<WatchSettings>& watch)
    : directory_(tryCreateDirectory()),
      collector_(directory_ ? directory_->path() / "socket" : fs::path()),
      library_(libraryToPreload("libtwofold-intercept.so",
                                directory_ ? directory_->path() : fs::path())),
      environment_(toEnvironment(options, watch)) {
  environment_[kRunVariable] = collector_.address().text();

  const auto addToList = [&](const char* name, const std::string& entry) {
    const auto list = environmentValue(name);
    if (list && placeInList(*list, entry) != std::string::npos) return;
    environment_[name] = list ? *list + ":" + entry : entry;
  };
  addToList(kLayersVariable, library_);
  addToList(kPreloadVariable, library_);
  const std::string preloads = environmentValue(kPreloadVariable).value_or("");
  if (hasDriverBefore(preloads, library_))
    environment_[kPreloadVariable] = library_ + ":" + preloads;
  addToList(kSanitizerOption.first, kSanitizerOption.second);
  for (const auto& [name, value] : kCacheSwitches) {
    if (!environmentValue(name)) environment_[name] = value;
  }

  if (!watch) {
    prepareForProtection(options);
  } else if (!environmentValue(kUnpinnedPocl.first)) {
    environment_.insert(kUnpinnedPocl);
  }
}

void Interception::prepareForProtection(const Options& options) {
  environment_.merge(opencl::poclAffinityChanges());
  if (!environmentValue(kJaxSwitch.first) && !protectsNothing(options))
    environment_.insert(kJaxSwitch);
  // The cubins that CuPy saves under Twofold can be traced to their PTX, unlike its others.
  if (const auto folder = Cache([](const std::string&) {}).folderForCupy()) {
    environment_[kCupyCacheVariable] = *folder;
    // A child may lose HOME, or change its directory.
    environment_[kCacheVariable] = folder->parent_path();
  } else if (directory_) {
    environment_[kCupyCacheVariable] = createPrivateFolder(directory_->path() / "cupy");
  }
}

}  // namespace twofold
