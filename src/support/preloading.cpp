#include "support/preloading.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "support/files.h"

namespace twofold {
namespace {

// As deep as Linux follows scripts whose interpreters are scripts.
constexpr int kMostInterpreters = 4;

bool isExecutableFile(const char* path) {
  struct stat status{};
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

FileDescriptor openForReading(const char* path) {
  return FileDescriptor(open(path, O_RDONLY | O_CLOEXEC));
}

template <class Value>
std::optional<Value> readAt(const FileDescriptor& file, uint64_t offset) {
  Value value{};
  const bool whole = pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) ==
                     static_cast<ssize_t>(sizeof value);
  return whole ? std::optional(value) : std::nullopt;
}

// The loader then ignores LD_PRELOAD, and hides it from all that the program starts.
bool runsWithOtherPrivileges(const char* path) {
  struct stat status{};
  if (stat(path, &status) != 0) return false;
  if (getuid() != geteuid() || getgid() != getegid()) return true;
  const bool asks = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                    ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
                    (getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0);
  struct statvfs mount{};
  return asks && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
         (statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID) == 0);
}

// A static program can reach a driver only by opening it under its name.
bool namesDriver(const FileDescriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return true;
  const auto size = static_cast<size_t>(status.st_size);
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return true;
  constexpr std::array<std::string_view, 4> kNames{"libcuda", "libOpenCL", "/dev/nvidia",
                                                   "/dev/kfd"};
  const bool found = std::ranges::any_of(kNames, [&](std::string_view name) {
    return memmem(bytes, size, name.data(), name.size()) != nullptr;
  });
  munmap(bytes, size);
  return found;
}

enum class Loader : uint8_t { None, Glibc, Musl };

Loader loaderOf(const FileDescriptor& file, const ElfW(Ehdr) & header) {
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = readAt<ElfW(Phdr)>(file, header.e_phoff + index * header.e_phentsize);
    if (!segment || segment->p_type != PT_INTERP) continue;
    std::array<char, 256> path{};
    const bool read =
        pread(file.get(), path.data(), path.size() - 1, static_cast<off_t>(segment->p_offset)) > 0;
    return read && std::strstr(path.data(), "ld-musl") ? Loader::Musl : Loader::Glibc;
  }
  return Loader::None;
}

PreloadObstacle inspect(const char* program, const char* library, int interpreters) {
  if (!isExecutableFile(program)) return {};
  const FileDescriptor file = openForReading(program);
  std::array<char, 256> start{};
  if (pread(file.get(), start.data(), start.size() - 1, 0) > 2 && start[0] == '#' &&
      start[1] == '!') {
    char* interpreter = start.data() + 2 + std::strspn(start.data() + 2, " \t");
    interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
    return interpreters < kMostInterpreters ? inspect(interpreter, library, interpreters + 1)
                                            : PreloadObstacle{};
  }
  if (runsWithOtherPrivileges(program)) return {"it runs with the privileges of another user"};

  const auto header = readAt<ElfW(Ehdr)>(file, 0);
  // Unlike open, this judges as after the exec, when capabilities that are left over have gone.
  const bool readable = access(library, R_OK) == 0;
  if (header && std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
    const auto ours = readAt<ElfW(Ehdr)>(openForReading(library), 0);
    if (ours && (ours->e_machine != header->e_machine ||
                 ours->e_ident[EI_CLASS] != header->e_ident[EI_CLASS])) {
      return {"it is built for another processor", true};
    }
    const Loader loader = loaderOf(file, *header);
    if (loader == Loader::Musl) return {"it is built for another C library", true};
    if (loader == Loader::None && readable)
      return {namesDriver(file) ? "it is statically linked" : nullptr};
  }
  return readable ? PreloadObstacle{} : PreloadObstacle{"it cannot read Twofold's library", true};
}

}  // namespace

const char* findCommand(const char* command, PathBuffer& buffer) {
  if (std::strchr(command, '/')) return command;
  const char* variable = std::getenv("PATH");
  const std::string_view name = command;
  for (std::string_view folders = variable ? variable : "/bin:/usr/bin";;) {
    const size_t colon = folders.find(':');
    const std::string_view folder = folders.substr(0, colon);
    if (folder.size() + name.size() + 2 <= buffer.size()) {
      char* end = std::ranges::copy(folder, buffer.data()).out;
      if (!folder.empty()) *end++ = '/';
      *std::ranges::copy(name, end).out = '\0';
      if (isExecutableFile(buffer.data())) return buffer.data();
    }
    if (colon == std::string_view::npos) return nullptr;
    folders.remove_prefix(colon + 1);
  }
}

PreloadObstacle obstacleToPreloading(const char* program, const char* library) {
  return program ? inspect(program, library, 0) : PreloadObstacle{};
}

}  // namespace twofold
