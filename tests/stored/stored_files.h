// The files in 0.1.0/ were written by that release, with the commands that these tests repeat.
// Never write them again: if a test fails, the change broke what users have stored.
#pragma once

#include <nlohmann/json.hpp>

#include "intercept/protected_run.h"
#include "support/files.h"

namespace twofold::test {

using Json = nlohmann::json;

inline std::string stored(const std::string& name) { return STORED_FILES "/" + name; }

inline Json readJson(const std::string& path) { return Json::parse(readFile(path)); }

/// Each value of `old` is at the same place in `today`, which may have more keys. Under one of the
/// keys `varying`, only its type must be the same.
inline void expectKept(const Json& old, const Json& today, const Strings& varying = {}) {
  const Json values = old.flatten();
  for (const auto& [path, unused] : values.items()) {
    const Json::json_pointer place(path);
    ASSERT_TRUE(today.contains(place)) << path << " is gone";
    const bool varies = std::ranges::any_of(varying, [&](const std::string& key) {
      return (path + "/").find("/" + key + "/") != std::string::npos;
    });
    if (varies) {
      EXPECT_STREQ(today.at(place).type_name(), old.at(place).type_name()) << path;
    } else {
      EXPECT_EQ(today.at(place), old.at(place)) << path;
    }
  }
}

class StoredFiles : public testing::Test {
 protected:
  std::string fresh(const std::string& name) const { return directory_.path() / name; }

  std::string copyOf(const std::string& name) const {
    replaceFile(fresh(name), readFile(stored(name)));
    return fresh(name);
  }

 private:
  TemporaryDirectory directory_;
};

}  // namespace twofold::test
