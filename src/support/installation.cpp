#include "support/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace twofold {
namespace {

std::filesystem::path ownFile() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&ownFile), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool isLibrary = object && object->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(isLibrary ? object->l_name : "/proc/self/exe", ignored);
}

}  // namespace

std::filesystem::path installedFile(std::string_view relativePath) {
  static const std::filesystem::path prefix = ownFile().parent_path().parent_path();
  return prefix / relativePath;
}

}  // namespace twofold
