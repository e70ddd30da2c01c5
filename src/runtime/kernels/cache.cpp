#include "runtime/kernels/cache.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <twofold/error.h>
#include <unistd.h>

#include "support/digest.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kFormat = "twofold cache 1\n";
constexpr const char* kCupyFolder = "cupy";

void createPrivately(const fs::path& directory) {
  std::error_code ignored;
  fs::create_directories(directory.parent_path(), ignored);
  mkdir(directory.c_str(), S_IRWXU);
}

std::string headerFor(const std::string& key, std::string_view contents) {
  return std::string(kFormat) + digest({key, contents});
}

// Empty if there is no place for it.
fs::path cacheDirectory() {
  std::error_code ignored;
  if (const auto chosen = environmentValue("TWOFOLD_CACHE_DIR"))
    return fs::absolute(*chosen, ignored);
  if (const auto caches = environmentValue("XDG_CACHE_HOME")) return fs::path(*caches) / "twofold";
  if (const auto home = environmentValue("HOME")) return fs::path(*home) / ".cache/twofold";
  return {};
}

uint64_t limitInBytes() {
  constexpr uint64_t kMostMebibytes = uint64_t{1} << 30;
  const std::string text = environmentValue("TWOFOLD_CACHE_MIB").value_or("1024");
  const auto mebibytes = parseUnsigned(text);
  if (!mebibytes || *mebibytes == 0)
    throw UsageError(formatted("TWOFOLD_CACHE_MIB is '{}', but must be a positive number", text));
  return std::min(*mebibytes, kMostMebibytes) << 20;
}

// An entry is code that will run, so no other user may have had a hand in it.
bool isTrusted(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// KIND-DIGEST, or what a killed process left of one. The folder may hold the user's own files.
bool isEntryName(std::string_view name) {
  const size_t dash = name.find('-');
  constexpr std::array kKinds{"kernel", "binary", "macros", "timing", "source"};
  if (dash == std::string_view::npos ||
      std::ranges::find(kKinds, name.substr(0, dash)) == kKinds.end())
    return false;
  name.remove_prefix(dash + 1);
  if (name.ends_with(".tmp")) name = name.substr(0, name.find('.'));
  return name.size() == kDigestLength &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

struct StoredFile {
  /// The source of a binary that a program saved cannot be made again, so it goes last.
  bool isSource = false;
  std::pair<time_t, long> lastUse;
  uint64_t bytes = 0;
  fs::path path;

  auto operator<=>(const StoredFile&) const = default;
};

void listFiles(const fs::path& folder, bool (*isOurs)(std::string_view),
               std::vector<StoredFile>& files) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    struct stat status{};
    if (!isOurs(name) || lstat(entry->path().c_str(), &status) != 0 || status.st_uid != geteuid())
      continue;
    files.push_back({name.starts_with("source-"),
                     {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                     static_cast<uint64_t>(status.st_size),
                     entry->path()});
  }
}

}  // namespace

Cache::Cache(std::function<void(const std::string&)> note)
    : directory_(cacheDirectory()), note_(std::move(note)), limit_(limitInBytes()) {}

std::optional<std::string> Cache::load(const std::string& key) const {
  if (directory_.empty()) return std::nullopt;
  const fs::path path = directory_ / key;
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (!isTrusted(status)) {
    note_(formatted("entries in the cache {} that another user can write were not used",
                    directory_.string()));
    return std::nullopt;
  }
  try {
    const std::string entry = readAll(file.get(), path);
    std::string contents = entry.substr(std::min(entry.size(), kFormat.size() + kDigestLength));
    if (entry.starts_with(headerFor(key, contents))) {
      futimens(file.get(), nullptr);
      return contents;
    }
  } catch (const UsageError& error) {
    note_(error.what());
  }
  note_(formatted("damaged entries in the cache {} were not used", directory_.string()));
  return std::nullopt;
}

std::optional<fs::path> Cache::folderForCupy() const {
  if (directory_.empty()) return std::nullopt;
  const fs::path folder = directory_ / kCupyFolder;
  createPrivately(directory_);
  createPrivately(folder);
  struct stat status{};
  const bool usable = stat((folder / ".").c_str(), &status) == 0 && isTrusted(status) &&
                      access(folder.c_str(), W_OK) == 0;
  return usable ? std::optional(folder) : std::nullopt;
}

// Listing a full cache takes longer than a small entry is worth, so room is made for many at once.
void Cache::makeRoom(size_t bytes) const {
  allowance_ -= static_cast<int64_t>(bytes);
  if (allowance_ >= 0) return;
  const uint64_t allowance = limit_ / 16;
  allowance_ = static_cast<int64_t>(allowance);
  std::vector<StoredFile> files;
  listFiles(directory_, isEntryName, files);
  listFiles(
      directory_ / kCupyFolder, [](std::string_view name) { return name.ends_with(".cubin"); },
      files);
  uint64_t total = bytes + allowance;
  for (const StoredFile& file : files) total += file.bytes;
  std::ranges::sort(files);
  for (auto file = files.begin(); total > limit_ && file != files.end(); ++file) {
    unlink(file->path.c_str());
    total -= file->bytes;
  }
}

bool Cache::store(const std::string& key, std::string_view contents) const {
  try {
    if (directory_.empty()) throw UsageError("neither TWOFOLD_CACHE_DIR nor HOME is set");
    createPrivately(directory_);
    const std::string entry = headerFor(key, contents) + std::string(contents);
    if (entry.size() > limit_ / 2) {
      note_("an entry of more than half of TWOFOLD_CACHE_MIB was not cached");
      return false;
    }
    makeRoom(entry.size());
    replaceFile(directory_ / key, entry, S_IRUSR | S_IWUSR);
    return true;
  } catch (const UsageError& error) {
    const std::string cause =
        directory_.empty() ? error.what() : std::generic_category().message(errno);
    note_(formatted("the cache {} cannot be written ({}), so every run compiles again",
                    directory_.string(), cause));
    return false;
  }
}

}  // namespace twofold
