#include "launcher/environment.h"

#include "device/opencl/api.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/cache.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;

fs::path libraryToPreload(const std::string& name, const fs::path& directory) {
  fs::path library = installedFile("lib/" + name);
  if (!fs::exists(library))
    throw UsageError(formatted("{} is missing; install or build Twofold again", library.string()));
  // These separate the entries of LD_PRELOAD, which has no quoting.
  if (library.string().find_first_of(" :") == std::string::npos) return library;
  fs::path link = directory / library.filename();
  fs::create_symlink(library, link);
  return link;
}

Interception prepareInterception(const Options& options, const fs::path& directory) {
  Interception interception{toEnvironment(options), directory / "journals"};
  fs::create_directory(interception.journals);
  EnvironmentChanges& environment = interception.environment;
  environment[kRunDirectoryVariable] = interception.journals;

  const auto addToList = [&](const char* name, const std::string& entry) {
    const auto list = environmentValue(name);
    if (list && list->find(entry) != std::string::npos) return;
    environment[name] = list ? *list + ":" + entry : entry;
  };
  const std::string library = libraryToPreload("libtwofold-intercept.so", directory);
  addToList("OPENCL_LAYERS", library);
  addToList("LD_PRELOAD", library);
  // AddressSanitizer otherwise refuses to start behind a preloaded library.
  addToList("ASAN_OPTIONS", "verify_asan_link_order=0");

  const auto unlessSet = [&](const char* name, const char* value) {
    if (!environmentValue(name)) environment[name] = value;
  };
  unlessSet(opencl::kPinPoclThreads.first, opencl::kPinPoclThreads.second);
  // Binaries that these saved in an unprotected run would come without their source.
  unlessSet("PYOPENCL_NO_CACHE", "1");
  unlessSet("OPENCV_OPENCL_CACHE_ENABLE", "0");
  // So would CuPy's cubins. Those that it saves under Twofold can be traced to their PTX.
  environment["CUPY_CACHE_DIR"] =
      Cache([](const std::string&) {}).folderForCupy().value_or(directory / "cupy");
  return interception;
}

}  // namespace twofold
