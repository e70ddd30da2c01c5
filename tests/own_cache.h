// An empty cache, in place of the one that all tests share.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/files.h"
#include "support/text.h"

namespace twofold::test {

class OwnCache {
 public:
  OwnCache() { setenv("TWOFOLD_CACHE_DIR", folder().c_str(), 1); }
  OwnCache(const OwnCache&) = delete;
  OwnCache& operator=(const OwnCache&) = delete;
  ~OwnCache() { setenv("TWOFOLD_CACHE_DIR", shared_.c_str(), 1); }

  std::filesystem::path folder() const { return directory_.path() / "cache"; }

 private:
  TemporaryDirectory directory_;
  std::string shared_ = environmentValue("TWOFOLD_CACHE_DIR").value_or("");
};

}  // namespace twofold::test
