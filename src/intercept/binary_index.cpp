#include "intercept/binary_index.h"

#include "intercept/process.h"
#include "support/digest.h"

namespace twofold {
namespace {

// For when the cache cannot be written.
struct NotOnDisk {
  std::mutex mutex;
  std::map<std::string, std::string> sources;
};

NotOnDisk& notOnDisk() {
  static auto* kept = new NotOnDisk;
  return *kept;
}

}  // namespace

std::string binaryKey(std::string_view binary) { return "source-" + digest({binary}); }

void rememberSource(const std::string& key, const ProgramSource& source) {
  const std::string encoded = encode(source);
  const std::shared_ptr<Run> run = processRun();
  if (run->options.freeze) run->kernels.bundle()->add({{key, encoded}});
  if (run->kernels.cache().store(key, encoded)) return;
  const std::scoped_lock lock(notOnDisk().mutex);
  notOnDisk().sources[key] = encoded;
}

std::optional<ProgramSource> recallSource(const std::string& key) {
  const std::shared_ptr<Run> run = processRun();
  if (const auto encoded = run->kernels.bundle() ? run->kernels.bundle()->read(key) : std::nullopt)
    return decode<ProgramSource>(*encoded);
  if (const auto encoded = run->kernels.cache().load(key)) {
    if (run->options.freeze) run->kernels.bundle()->add({{key, *encoded}});
    return decode<ProgramSource>(*encoded);
  }
  const std::scoped_lock lock(notOnDisk().mutex);
  const auto kept = notOnDisk().sources.find(key);
  return kept != notOnDisk().sources.end() ? decode<ProgramSource>(kept->second) : std::nullopt;
}

}  // namespace twofold
