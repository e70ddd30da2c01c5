#include "runtime/cache.h"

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

void createPrivately(const fs::path& directory) {
  std::error_code ignored;
  fs::create_directories(directory.parent_path(), ignored);
  mkdir(directory.c_str(), S_IRWXU);
}

std::string headerFor(const std::string& key, std::string_view contents) {
  return std::string(kFormat) + digest({key, contents});
}

}  // namespace

fs::path cacheDirectory() {
  std::error_code ignored;
  if (const auto chosen = environmentValue("TWOFOLD_CACHE_DIR"))
    return fs::absolute(*chosen, ignored);
  if (const auto caches = environmentValue("XDG_CACHE_HOME")) return fs::path(*caches) / "twofold";
  if (const auto home = environmentValue("HOME")) return fs::path(*home) / ".cache/twofold";
  return {};
}

Cache::Cache(std::function<void(const std::string&)> note)
    : directory_(cacheDirectory()), note_(std::move(note)) {}

std::optional<std::string> Cache::load(const std::string& key) const {
  if (directory_.empty()) return std::nullopt;
  const std::optional<std::string> entry = tryReadFile(directory_ / key);
  if (!entry) return std::nullopt;
  std::string contents = entry->substr(std::min(entry->size(), kFormat.size() + kDigestLength));
  if (entry->starts_with(headerFor(key, contents))) return contents;
  note_(formatted("damaged entries in the cache {} were not used", directory_.string()));
  return std::nullopt;
}

bool Cache::isWritable() const {
  if (directory_.empty()) return false;
  createPrivately(directory_);
  return access((directory_ / ".").c_str(), W_OK) == 0;
}

bool Cache::store(const std::string& key, std::string_view contents) const {
  try {
    if (directory_.empty()) throw UsageError("neither TWOFOLD_CACHE_DIR nor HOME is set");
    createPrivately(directory_);
    replaceFile(directory_ / key, headerFor(key, contents) + std::string(contents));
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
