#include <cstdlib>
#include <initializer_list>

#include <dlfcn.h>

#include "intercept/client/api.h"

namespace {

void* load(const char* name) {
  void* loader = dlopen("libOpenCL.so.1", RTLD_NOW);
  if (!std::getenv("CLIENT_ASKS_FOR_VERSIONS")) return dlsym(loader, name);
  for (const char* version : {"OPENCL_1.0", "OPENCL_1.1", "OPENCL_1.2", "OPENCL_2.0", "OPENCL_2.1",
                              "OPENCL_2.2", "OPENCL_3.0"}) {
    if (void* function = dlvsym(loader, name, version)) return function;
  }
  return nullptr;
}

}  // namespace

#define CLIENT_LOAD(name) reinterpret_cast<decltype(&cl##name)>(load("cl" #name)),
const client::Api client::cl{CLIENT_FUNCTIONS(CLIENT_LOAD)};
