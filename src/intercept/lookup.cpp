#include "intercept/lookup.h"

#include <memory>
#include <optional>

#include <link.h>

#include "device/opencl/pocl_affinity.h"
#include "intercept/child_environment.h"
#include "intercept/exports.h"
#include "intercept/loaded_object.h"

namespace twofold {
namespace {

using Library = std::unique_ptr<void, int (*)(void*)>;

// Null for the program itself, whose handle would search the preloaded libraries too.
Library libraryHolding(const void* address) {
  const link_map* object = objectHolding(address);
  const bool isLibrary = object && object->l_name[0] != '\0';
  return {isLibrary ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr, dlclose};
}

void* substitute(void* library, const char* name, void* function) {
#ifdef TWOFOLD_HAS_CUDA
  if (name[0] == 'n') return nvrtc::substitute(name, function);
  if (name[1] == 'u') return cuda::substitute(name, function);
#endif
  // A loader is about to start PoCL, and the process may have changed its mask since it began.
  if (name == std::string_view("clGetExtensionFunctionAddress") &&
      fileHolding(function).starts_with("libpocl")) {
    opencl::choosePoclAffinity();
  }
  return opencl::substitute(library, name, function);
}

// The hook may go on using the library, so that stays open.
void* substituteFound(const char* name, void* function) {
  Library library = libraryHolding(function);
  void* hook = substitute(library.get(), name, function);
  if (hook != function) std::ignore = library.release();
  dlerror();
  return hook;
}

bool isExported(const char* name) {
  const Library own(dlopen(ownLibrary(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
  return own && realDlsym()(own.get(), name);
}

// What the caller's own libraries define, which may be outside the global scope.
void* linkedDefinition(const void* caller, const char* name, bool skipsCaller) {
  const Library library = libraryHolding(caller);
  void* function = library ? realDlsym()(library.get(), name) : nullptr;
  const bool isSkipped = skipsCaller && objectHolding(function) == objectHolding(caller);
  return isOwnAddress(function) || isSkipped ? nullptr : function;
}

// A program that probes for a driver must find a hook only where it would have found the driver.
// Gives nothing where the loader's own answer is right.
std::optional<void*> lookUpInScope(bool next, const char* name, const void* caller) {
  if (isOwnAddress(caller)) return std::nullopt;
  void* first = realDlsym()(RTLD_DEFAULT, name);
  if (!next && first && !isOwnAddress(first)) {
    void* hook = substituteFound(name, first);
    return hook != first ? std::optional(hook) : std::nullopt;
  }
  const bool isBehindHook = realDlsym()(RTLD_NEXT, name) != nullptr;
  if (!next && isBehindHook) return std::nullopt;
  if (void* linked = linkedDefinition(caller, name, next)) {
    void* hook = substituteFound(name, linked);
    if (hook != linked || !isBehindHook) return hook;
  }
  if (isBehindHook || !isExported(name)) return std::nullopt;
  realDlsym()(RTLD_NEXT, name);  // It fails, and so leaves an error for dlerror.
  return nullptr;
}

bool isProgramHandle(void* library) {
  link_map* object = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object)) == 0 &&
         object->l_name[0] == '\0';
}

std::optional<void*> lookUp(void* library, const char* name, const void* caller) {
  if (library == RTLD_DEFAULT || library == RTLD_NEXT)
    return lookUpInScope(library == RTLD_NEXT, name, caller);
  if (isProgramHandle(library)) return lookUpInScope(/*next=*/false, name, nullptr);
  void* function = realDlsym()(library, name);
  if (!function) return nullptr;
  void* hook = substitute(library, name, function);
  dlerror();
  return hook;
}

// The hooks have no versions, so the loader never finds them by one. Null where its answer is
// right.
void* hookOfVersion(void* library, const char* name, const char* version, const void* caller) {
  // The hooks call a library that stands between them and the driver, which must not call them.
  if (library == RTLD_NEXT && objectHolding(realDlsym()(RTLD_NEXT, name)) == objectHolding(caller))
    return nullptr;
  void* function = realDlvsym()(library, name, version);
  if (!function && (library == RTLD_DEFAULT || library == RTLD_NEXT)) {
    if (const Library own = libraryHolding(caller))
      function = realDlvsym()(own.get(), name, version);
  }
  void* hook = function ? substituteFound(name, function) : nullptr;
  return hook != function ? hook : nullptr;
}

}  // namespace

// Without the C library's string functions, which a sanitizer may be looking up right now.
bool isDriverName(const char* name) {
  for (const char* prefix : {"cl", "cu", "nvrtc"}) {
    const char* rest = name;
    for (; *prefix != '\0' && *prefix == *rest; ++prefix) ++rest;
    if (*prefix == '\0' && *rest >= 'A' && *rest <= 'Z') return true;
  }
  return false;
}

// dladdr would also search the file's symbols, of which PyTorch has hundreds of thousands.
std::string_view fileHolding(const void* address) {
  dl_find_object found{};
  if (_dl_find_object(const_cast<void*>(address), &found) != 0) return {};
  const char* name = found.dlfo_link_map->l_name;
  const std::string_view path = *name != 0 ? name : program_invocation_name;
  return path.substr(path.rfind('/') + 1);
}

}  // namespace twofold

TWOFOLD_EXPORT void* twofoldDlsym(void* library, const char* name) __asm__("dlsym");
void* twofoldDlsym(void* library, const char* name) {
  if (twofold::isDriverName(name)) {
    if (const auto found = twofold::lookUp(library, name, __builtin_return_address(0)))
      return *found;
  }
  TWOFOLD_TAIL_CALL return twofold::realDlsym()(library, name);
}

TWOFOLD_EXPORT void* twofoldDlvsym(void* library, const char* name,
                                   const char* version) __asm__("dlvsym");
void* twofoldDlvsym(void* library, const char* name, const char* version) {
  if (twofold::isDriverName(name)) {
    if (void* hook = twofold::hookOfVersion(library, name, version, __builtin_return_address(0)))
      return hook;
  }
  TWOFOLD_TAIL_CALL return twofold::realDlvsym()(library, name, version);
}
