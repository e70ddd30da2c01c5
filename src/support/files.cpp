#include "support/files.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <twofold/error.h>
#include <unistd.h>

#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

// A write past `ulimit -f` raises a signal in its thread, which would end the user's program. While
// this exists, the write only fails.
class FileSizeSignalBlock {
 public:
  FileSizeSignalBlock() {
    sigemptyset(&signal_);
    sigaddset(&signal_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signal_, &before_);
  }
  FileSizeSignalBlock(const FileSizeSignalBlock&) = delete;
  FileSizeSignalBlock& operator=(const FileSizeSignalBlock&) = delete;
  ~FileSizeSignalBlock() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  void discardSignal() const {
    const timespec noWait{};
    sigtimedwait(&signal_, nullptr, &noWait);
    errno = EFBIG;
  }

 private:
  sigset_t signal_{};
  sigset_t before_{};
};

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

TemporaryDirectory::TemporaryDirectory() {
  const fs::path parent = fs::absolute(environmentValue("TMPDIR").value_or("/tmp"));
  std::string name = parent / "twofold-XXXXXX";
  if (!mkdtemp(name.data())) throwSystemError("cannot create a directory in " + parent.string());
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void throwSystemError(const std::string& action) {
  throw UsageError(action + ": " + std::generic_category().message(errno));
}

std::string readAll(int descriptor, const std::string& name, size_t limit) {
  const auto refuseIfLarger = [&](size_t size) {
    if (size <= limit) return;
    const bool small = limit < (1 << 20);
    throw UsageError(formatted("{} is larger than the limit of {} {}", name,
                               limit >> (small ? 10 : 20), small ? "KiB" : "MiB"));
  };
  if (struct stat file{}; fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode))
    refuseIfLarger(static_cast<size_t>(file.st_size));
  std::string bytes;
  std::array<char, 16384> block{};
  for (;;) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throwSystemError("cannot read " + name);
    bytes.append(block.data(), static_cast<size_t>(count));
    refuseIfLarger(bytes.size());
  }
}

void writeAll(int descriptor, std::string_view bytes, const std::string& name) {
  const FileSizeSignalBlock block;
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EFBIG) block.discardSignal();
    if (count < 0) throwSystemError("cannot write " + name);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

std::string readFile(const fs::path& path, size_t limit) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throwSystemError("cannot read " + path.string());
  return readAll(file.get(), path, limit);
}

std::optional<std::string> tryReadFile(const fs::path& path, size_t limit) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  try {
    return readFile(path, limit);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

void replaceFile(const fs::path& path, std::string_view bytes, unsigned mode) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  const bool inPlace = fs::exists(status) && !fs::is_regular_file(status);
  const fs::path written =
      inPlace ? path : fs::path(formatted("{}.{:08x}.tmp", path.string(), std::random_device()()));
  const FileDescriptor file(open(written.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!file) throwSystemError("cannot write " + path.string());
  try {
    writeAll(file.get(), bytes, path);
    if (!inPlace && rename(written.c_str(), path.c_str()) != 0) {
      throwSystemError("cannot write " + path.string());
    }
  } catch (const UsageError&) {
    if (!inPlace) fs::remove(written, error);
    throw;
  }
}

void lockExclusively(const FileDescriptor& file, const std::string& name) {
  while (flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) throwSystemError("cannot lock " + name);
  }
}

bool isStream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path == "/dev/stdin" || path == "/dev/stdout" ||
         path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/");
}

void writeOutput(const std::string& path, std::string_view bytes) {
  if (!isStream(path)) return replaceFile(path, bytes);
  const FileDescriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!stream) throwSystemError("cannot write " + path);
  writeAll(stream.get(), bytes, path);
}

}  // namespace twofold
