#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace twofold {

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

/// A private directory that is removed with its contents.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

inline constexpr size_t kMaxFileBytes = size_t{256} << 20;

/// Throws a UsageError that ends in the text for errno.
[[noreturn]] void throwSystemError(const std::string& action);

std::string readAll(int descriptor, const std::string& name, size_t limit = kMaxFileBytes);
void writeAll(int descriptor, std::string_view bytes, const std::string& name);

std::string readFile(const std::filesystem::path& path, size_t limit = kMaxFileBytes);
/// Nothing, if the path is not a readable regular file within the limit.
std::optional<std::string> tryReadFile(const std::filesystem::path& path,
                                       size_t limit = kMaxFileBytes);

/// Readers see the old contents or the new, never a part. A device or pipe is written in place.
void replaceFile(const std::filesystem::path& path, std::string_view bytes, unsigned mode = 0666);

/// Waits for the only lock on an open file or directory. Closing it ends the lock.
void lockExclusively(const FileDescriptor& file, const std::string& name);

/// Whether writing to it twice would give both. /dev/stdout may lead to a regular file.
bool isStream(const std::string& path);
/// Replaces a file; appends to a stream.
void writeOutput(const std::string& path, std::string_view bytes);

}  // namespace twofold
