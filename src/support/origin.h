// Where a record came from, so that it still means something when it is read far from its run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <twofold/record.h>

namespace twofold {

struct BundleRecord {
  std::string path;
  /// Of its list of files, which holds the hashes of all the others.
  std::string hash;

  bool operator==(const BundleRecord&) const = default;
};

/// A text is empty where a record of an earlier release does not say.
struct Origin {
  /// In UTC, as utcNow spells it.
  std::string started;
  std::string host;
  std::string version;
  std::optional<BundleRecord> bundle;

  bool operator==(const Origin&) const = default;
};

/// Such as "0.1.0".
const char* ownVersion();

/// Of work that starts here and now. `bundle` is a folder, or empty.
Origin currentOrigin(const std::string& bundle = "");

/// Nothing, if `folder` is empty.
std::optional<BundleRecord> describeBundle(const std::string& folder);

/// The first call reads the whole executable.
ProcessRecord currentProcess();

}  // namespace twofold
