// A plug-in that is opened with RTLD_DEEPBIND, or in a namespace of its own, finds the driver's
// symbols before the preloaded ones. So it is opened as the first need of a ScopeFile whose second
// is this library. Its own symbols still come first, and then ours, ahead of what it links.
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include <twofold/error.h>

#include "intercept/child_environment.h"
#include "intercept/exports.h"
#include "intercept/loaded_object.h"
#include "intercept/real_symbols.h"
#include "intercept/scope_file.h"
#include "record/run_link.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;

// A namespace that holds this library is never freed, and a process can have about ten.
constexpr int kMostNamespaces = 4;

using Open = void* (*)(const char*, int);
using OpenIn = void* (*)(Lmid_t, const char*, int);
using Close = int (*)(void*);

// Without a namespace, in this library's own.
void* realOpen(std::optional<Lmid_t> space, const char* file, int flags) {
  // Volatile rules out a tail call, after which the loader would see another caller.
  void* volatile handle = space ? nextFunction<OpenIn>("dlmopen")(*space, file, flags)
                                : nextFunction<Open>("dlopen")(file, flags);
  return handle;
}

int realClose(void* handle) { return nextFunction<Close>("dlclose")(handle); }

// The scopes to close with their plug-ins.
struct OpenScopes {
  std::mutex mutex;
  std::map<void*, void*> byPlugin;
};

// Null until there is one. Never destroyed: programs close plug-ins from their own exit handlers.
std::atomic<OpenScopes*> openScopes = nullptr;

void closeWith(void* plugin, void* scope) {
  static OpenScopes* const scopes = openScopes = new OpenScopes;
  const std::scoped_lock lock(scopes->mutex);
  scopes->byPlugin[plugin] = scope;
}

void* takeScopeOf(void* plugin) {
  OpenScopes* scopes = openScopes;
  const std::scoped_lock lock(scopes->mutex);
  const auto entry = scopes->byPlugin.extract(plugin);
  return entry ? entry.mapped() : nullptr;
}

// The loader would take $ORIGIN for the folder of the ScopeFile.
std::string withOrigin(std::string text, const link_map* caller) {
  std::error_code ignored;
  const fs::path file = caller && caller->l_name[0] != '\0'
                            ? fs::absolute(caller->l_name, ignored)
                            : fs::read_symlink("/proc/self/exe", ignored);
  const std::string folder = file.parent_path();
  for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
    for (size_t place = 0; (place = text.find(token, place)) != std::string::npos;
         place += folder.size()) {
      text.replace(place, token.size(), folder);
    }
  }
  return text;
}

SearchPath searchPathOf(const link_map* caller) {
  for (const int64_t tag : {DT_RUNPATH, DT_RPATH}) {
    if (const ElfW(Dyn)* entry = caller ? dynamicEntry(caller->l_ld, tag) : nullptr) {
      const char* strings = dynamicTable<char>(caller->l_ld, DT_STRTAB, caller->l_addr);
      return {tag, withOrigin(strings + entry->d_un.d_val, caller)};
    }
  }
  return {};
}

void* openBehindHooks(std::optional<Lmid_t> space, const std::string& file, int flags,
                      const link_map* caller) {
  static std::atomic<int> namespaces = 0;
  const bool isNewSpace = space == LM_ID_NEWLM;
  if (isNewSpace && namespaces >= kMostNamespaces) return nullptr;
  const ScopeFile scopeFile({file, ownLibrary()}, searchPathOf(caller));
  // The copy of this library in a new namespace finds the run through the environment.
  std::optional<CompletedEnvironment> completed;
  if (isNewSpace) completed.emplace(nullptr);
  // What is bound now stays bound to the hooks, also if the plug-in outlasts its scope.
  const int depth = flags & RTLD_DEEPBIND;
  void* scope = realOpen(space, scopeFile.path(), depth | RTLD_NOW);
  const bool canClose = scope && !isNewSpace;
  if (!scope && (flags & RTLD_NOW) == 0)
    scope = realOpen(space, scopeFile.path(), depth | RTLD_LAZY);
  if (!scope) return nullptr;
  if (isNewSpace) {
    ++namespaces;
    dlinfo(scope, RTLD_DI_LMID, &space.emplace());
  }
  void* plugin = realOpen(space, file.c_str(), flags | RTLD_NOLOAD);
  if (!plugin) realClose(scope);
  if (plugin && canClose) closeWith(plugin, scope);
  return plugin;
}

// Null if the loader should be asked as the program asked, which also gives the program its error.
void* openPlugin(std::optional<Lmid_t> space, const char* name, int flags, const void* from) {
  if (!name || !*name || (flags & RTLD_NOLOAD) != 0 || (flags & RTLD_BINDING_MASK) == 0)
    return nullptr;
  joinRun();
  const RunLink* run = RunLink::ofProcess();
  if (!run) return nullptr;
  const link_map* caller = objectHolding(from);
  const std::string file = withOrigin(name, caller);
  if (space != LM_ID_NEWLM) {
    if (void* loaded = realOpen(space, file.c_str(), flags | RTLD_NOLOAD)) return loaded;
  }
  std::string cause = "Twofold could not be loaded beside it";
  try {
    if (void* plugin = openBehindHooks(space, file, flags, caller)) return plugin;
  } catch (const UsageError& error) {
    cause = error.what();
  }
  void* plugin = realOpen(space, file.c_str(), flags);
  if (plugin) run->post(NoticeBoard::Kind::Gap, {"the plug-in ", name, " is not seen: ", cause});
  return plugin;
}

}  // namespace

TWOFOLD_EXPORT void* onDlopen(const char* file, int flags) __asm__("dlopen");
void* onDlopen(const char* file, int flags) {
  if ((flags & RTLD_DEEPBIND) != 0) {
    if (void* plugin = openPlugin(std::nullopt, file, flags, __builtin_return_address(0)))
      return plugin;
  }
  TWOFOLD_TAIL_CALL return nextFunction<Open>("dlopen")(file, flags);
}

TWOFOLD_EXPORT void* onDlmopen(Lmid_t space, const char* file, int flags) __asm__("dlmopen");
void* onDlmopen(Lmid_t space, const char* file, int flags) {
  // The loader refuses RTLD_GLOBAL outside the first namespace.
  const bool isValid = space == LM_ID_BASE || (flags & RTLD_GLOBAL) == 0;
  if (isValid && (space == LM_ID_NEWLM || (flags & RTLD_DEEPBIND) != 0)) {
    if (void* plugin = openPlugin(space, file, flags, __builtin_return_address(0))) return plugin;
  }
  TWOFOLD_TAIL_CALL return nextFunction<OpenIn>("dlmopen")(space, file, flags);
}

TWOFOLD_EXPORT int onDlclose(void* handle) __asm__("dlclose");
int onDlclose(void* handle) {
  // The hooks open a plug-in for a moment to look into it.
  if (openScopes && !isOwnAddress(__builtin_return_address(0))) {
    if (void* scope = takeScopeOf(handle)) realClose(scope);
  }
  return realClose(handle);
}

}  // namespace twofold
