// Results that are slow to make, on disk, named by a digest of all that went into them. Processes
// share it without locks: an entry appears whole or not at all, and is checked when it is read.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace twofold {

/// Empty if there is no place for it.
std::filesystem::path cacheDirectory();

class Cache {
 public:
  /// A damaged or unwritable cache only costs time; `note` is told.
  explicit Cache(std::function<void(const std::string&)> note);

  std::optional<std::string> load(const std::string& key) const;
  bool store(const std::string& key, std::string_view contents) const;
  /// Creates it if need be.
  bool isWritable() const;

 private:
  /// Empty if there is no place for it.
  std::filesystem::path directory_;
  std::function<void(const std::string&)> note_;
};

}  // namespace twofold
