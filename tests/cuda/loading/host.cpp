// plugin_host STEP...: takes the steps in their order, and prints what each finds.
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <dlfcn.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming): the drivers' names
extern "C" __attribute__((weak)) int cuLaunchKernel();
extern "C" __attribute__((weak)) int clFinish();
extern "C" __attribute__((weak)) int nvrtcGetCUBIN();
// NOLINTEND(readability-identifier-naming)

extern "C" __attribute__((visibility("default"))) const char* owner() { return "host"; }

namespace {

constexpr const char* kPlugin = "libcuda_plugin.so";

void use(void* plugin) {
  if (!plugin) {
    std::puts(dlerror());
    return;
  }
  const int launches = reinterpret_cast<int (*)()>(dlsym(plugin, "step"))();
  std::printf("%d %s\n", launches,
              reinterpret_cast<const char* (*)()>(dlsym(plugin, "ownerInScope"))());
  dlclose(plugin);
}

void probe() {
  for (const char* name : {"cuLaunchKernel", "cuInit", "clFinish", "nvrtcGetCUBIN"}) {
    for (void* scope : {RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_NOW)}) {
      const bool found = dlsym(scope, name) != nullptr;
      std::printf("%d%d ", static_cast<int>(found), static_cast<int>(dlerror() != nullptr));
    }
    std::printf("%d\n", static_cast<int>(dlvsym(RTLD_DEFAULT, name, "OPENCL_1.0") != nullptr));
  }
  for (const auto function : {cuLaunchKernel, clFinish, nvrtcGetCUBIN})
    std::puts(function ? "bound" : "null");
}

bool take(std::string_view step) {
  constexpr int kNobody = 65534;
  if (step == "plain") use(dlopen(kPlugin, RTLD_NOW));
  if (step == "deep") use(dlopen(kPlugin, RTLD_NOW | RTLD_DEEPBIND));
  if (step == "deep-lazy")
    use(dlopen("$ORIGIN/plugins/libcuda_plugin.so", RTLD_LAZY | RTLD_DEEPBIND));
  if (step == "deep-missing") use(dlopen("libmissing.so", RTLD_NOW | RTLD_DEEPBIND));
  if (step == "namespace") use(dlmopen(LM_ID_NEWLM, kPlugin, RTLD_NOW));
  if (step == "is-loaded") std::puts(dlopen(kPlugin, RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "gone");
  if (step == "probe") probe();
  if (step == "local-driver") return dlopen("libcuda.so.1", RTLD_NOW) != nullptr;
  if (step == "global-driver") return dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) != nullptr;
  if (step == "clearenv") return clearenv() == 0;
  if (step == "nobody") return setgid(kNobody) == 0 && setuid(kNobody) == 0;
  if (step == "close") {
    for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  }
  return true;
}

}  // namespace

int main(int count, char** steps) {
  for (int index = 1; index < count; ++index) {
    if (!take(steps[index])) return 1;
  }
}
