#include "support/outputs.h"

#include <twofold/error.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;

bool isSameFile(const std::string& one, const std::string& other) {
  if (one.empty() || other.empty()) return false;
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    const fs::path found = fs::weakly_canonical(fs::absolute(path), ignored);
    return found.empty() ? path : found;
  };
  return fs::equivalent(one, other, ignored) || resolved(one) == resolved(other);
}

void checkOutputs(const std::vector<NamedOutput>& outputs, const std::vector<std::string>& inputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const auto& [option, path] = *output;
    if (path.empty() || isStream(path)) continue;
    for (const std::string& input : inputs) {
      if (isSameFile(path, input))
        throw UsageError(formatted("{} would overwrite the input {}", option, input));
    }
    for (auto earlier = outputs.begin(); earlier != output; ++earlier) {
      if (!isSameFile(earlier->path, path)) continue;
      throw UsageError(
          formatted("{} and {} need two files, not both {}", earlier->option, option, path));
    }
    std::error_code ignored;
    if (fs::is_directory(path, ignored))
      throw UsageError(formatted("cannot write {}: it is a folder", path));
    if (const fs::path folder = fs::absolute(path).parent_path();
        !fs::is_directory(folder, ignored))
      throw UsageError(formatted("cannot write {}: there is no folder {}", path, folder.string()));
  }
}

}  // namespace twofold
