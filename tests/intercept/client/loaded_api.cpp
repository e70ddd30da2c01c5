#include <dlfcn.h>

#include "intercept/client/api.h"

#define CLIENT_LOAD(name) \
  reinterpret_cast<decltype(&cl##name)>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "cl" #name)),
const client::Api client::cl{CLIENT_FUNCTIONS(CLIENT_LOAD)};
