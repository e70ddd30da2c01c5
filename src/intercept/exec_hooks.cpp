// Every way in which the C library starts a program. They call each other without passing through
// their symbols, so each needs a hook of its own.
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "intercept/child_environment.h"
#include "intercept/exports.h"
#include "intercept/real_symbols.h"
#include "support/preloading.h"

namespace twofold {
namespace {

using Strings = char* const*;
using Execute = int (*)(const char*, Strings, Strings);
using Spawn = decltype(&posix_spawn);

constexpr const char* kShell = "/bin/sh";

struct RealFunctions {
  Execute execve = nextFunction<Execute>("execve");
  Execute execvpe = nextFunction<Execute>("execvpe");
  int (*fexecve)(int, Strings, Strings) = nextFunction<decltype(fexecve)>("fexecve");
  int (*execveat)(int, const char*, Strings, Strings,
                  int) = nextFunction<decltype(execveat)>("execveat");
  Spawn spawn = nextFunction<Spawn>("posix_spawn");
  Spawn spawnp = nextFunction<Spawn>("posix_spawnp");
  int (*system)(const char*) = nextFunction<decltype(system)>("system");
  FILE* (*popen)(const char*, const char*) = nextFunction<decltype(popen)>("popen");
};

const RealFunctions& real() {
  static const RealFunctions functions;
  return functions;
}

// After a fork or a vfork it would be too late to look anything up.
[[gnu::constructor]] void prepare() {
  const int error = errno;
  real();
  joinRun();
  errno = error;
}

// The room is on the stack, because in a child of vfork the heap is the parent's. An exec never
// returns to lift a sanitizer's marks from that stack.
template <class Start>
[[gnu::no_sanitize_address]] int startProtected(const char* program, Strings given, Start start) {
  const ChildEnvironment child(program, given);
  return start(child.complete(alloca(child.bytes())));
}

int executeFile(const char* path, Strings arguments, Strings given) {
  return startProtected(path, given,
                        [&](Strings all) { return real().execve(path, arguments, all); });
}

int executeCommand(const char* command, Strings arguments, Strings given) {
  PathBuffer buffer{};
  return startProtected(findCommand(command, buffer), given,
                        [&](Strings all) { return real().execvpe(command, arguments, all); });
}

// For execl and its kin, whose arguments end with a null. After it, execle has the environment.
int executeList(Execute execute, const char* file, const char* first, va_list rest,
                bool hasEnvironment) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 0;
  for (const char* next = first; next; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t index = 1; index <= count; ++index) arguments[index] = va_arg(rest, char*);
  return execute(file, arguments, hasEnvironment ? va_arg(rest, Strings) : environ);
}

// A path for what execveat would run. Null if it is too long.
const char* pathAt(int folder, std::string_view path, PathBuffer& buffer) {
  constexpr std::string_view kDescriptors = "/proc/self/fd/";
  constexpr size_t kMostDigits = 11;
  if (path.size() + kDescriptors.size() + kMostDigits + 2 > buffer.size()) return nullptr;
  char* end = buffer.data();
  if (folder != AT_FDCWD && !path.starts_with('/')) {
    end = std::ranges::copy(kDescriptors, end).out;
    end = std::to_chars(end, end + kMostDigits, folder).ptr;
    if (!path.empty()) *end++ = '/';
  }
  *std::ranges::copy(path, end).out = '\0';
  return buffer.data();
}

}  // namespace

// Under names of our own, because the C library's declarations promise more than these need.
TWOFOLD_EXPORT int onExecve(const char* path, Strings arguments, Strings given) __asm__("execve");
int onExecve(const char* path, Strings arguments, Strings given) {
  return executeFile(path, arguments, given);
}

TWOFOLD_EXPORT int onExecv(const char* path, Strings arguments) __asm__("execv");
int onExecv(const char* path, Strings arguments) { return executeFile(path, arguments, environ); }

TWOFOLD_EXPORT int onExecvpe(const char* file, Strings arguments, Strings given) __asm__("execvpe");
int onExecvpe(const char* file, Strings arguments, Strings given) {
  return executeCommand(file, arguments, given);
}

TWOFOLD_EXPORT int onExecvp(const char* file, Strings arguments) __asm__("execvp");
int onExecvp(const char* file, Strings arguments) {
  return executeCommand(file, arguments, environ);
}

// NOLINTBEGIN(modernize-avoid-variadic-functions, cert-dcl50-cpp): the C library's signatures
TWOFOLD_EXPORT int onExecl(const char* path, const char* first, ...) __asm__("execl");
int onExecl(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = executeList(executeFile, path, first, rest, /*hasEnvironment=*/false);
  va_end(rest);
  return result;
}

TWOFOLD_EXPORT int onExecle(const char* path, const char* first, ...) __asm__("execle");
int onExecle(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = executeList(executeFile, path, first, rest, /*hasEnvironment=*/true);
  va_end(rest);
  return result;
}

TWOFOLD_EXPORT int onExeclp(const char* file, const char* first, ...) __asm__("execlp");
int onExeclp(const char* file, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = executeList(executeCommand, file, first, rest, /*hasEnvironment=*/false);
  va_end(rest);
  return result;
}
// NOLINTEND(modernize-avoid-variadic-functions, cert-dcl50-cpp)

TWOFOLD_EXPORT int onFexecve(int file, Strings arguments, Strings given) __asm__("fexecve");
int onFexecve(int file, Strings arguments, Strings given) {
  PathBuffer buffer{};
  return startProtected(pathAt(file, "", buffer), given,
                        [&](Strings all) { return real().fexecve(file, arguments, all); });
}

TWOFOLD_EXPORT int onExecveat(int folder, const char* path, Strings arguments, Strings given,
                              int flags) __asm__("execveat");
int onExecveat(int folder, const char* path, Strings arguments, Strings given, int flags) {
  if (!real().execveat) {
    errno = ENOSYS;
    return -1;
  }
  PathBuffer buffer{};
  return startProtected(pathAt(folder, path, buffer), given, [&](Strings all) {
    return real().execveat(folder, path, arguments, all, flags);
  });
}

TWOFOLD_EXPORT int onSpawn(pid_t* child, const char* path,
                           const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, Strings arguments,
                           Strings given) __asm__("posix_spawn");
int onSpawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
            const posix_spawnattr_t* attributes, Strings arguments, Strings given) {
  return startProtected(path, given, [&](Strings all) {
    return real().spawn(child, path, actions, attributes, arguments, all);
  });
}

TWOFOLD_EXPORT int onSpawnp(pid_t* child, const char* file,
                            const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, Strings arguments,
                            Strings given) __asm__("posix_spawnp");
int onSpawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
             const posix_spawnattr_t* attributes, Strings arguments, Strings given) {
  PathBuffer buffer{};
  return startProtected(findCommand(file, buffer), given, [&](Strings all) {
    return real().spawnp(child, file, actions, attributes, arguments, all);
  });
}

TWOFOLD_EXPORT int onSystem(const char* command) __asm__("system");
int onSystem(const char* command) {
  const CompletedEnvironment completed(kShell);
  return real().system(command);
}

TWOFOLD_EXPORT FILE* onPopen(const char* command, const char* mode) __asm__("popen");
FILE* onPopen(const char* command, const char* mode) {
  const CompletedEnvironment completed(kShell);
  return real().popen(command, mode);
}

}  // namespace twofold
