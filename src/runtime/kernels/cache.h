// Results that are slow to make, on disk, named by a digest of all that went into them. Processes
// share it without locks: an entry appears whole or not at all, and is checked when it is read.
// Only its user can read an entry, and those used longest ago go when it is full.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace twofold {

class Cache {
 public:
  /// A damaged or unwritable cache only costs time; `note` is told.
  explicit Cache(std::function<void(const std::string&)> note);

  std::optional<std::string> load(const std::string& key) const;
  bool store(const std::string& key, std::string_view contents) const;
  /// A private folder in it for CuPy's own cache. Nothing, if that cannot be written.
  std::optional<std::filesystem::path> folderForCupy() const;

 private:
  void makeRoom(size_t bytes) const;

  /// Empty if there is no place for it.
  std::filesystem::path directory_;
  std::function<void(const std::string&)> note_;
  uint64_t limit_;
  /// What this process may store before it looks at the cache's size again.
  mutable std::atomic<int64_t> allowance_ = 0;
};

}  // namespace twofold
