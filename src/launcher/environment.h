// What a program's environment must hold for Twofold to get into it and its children.
#pragma once

#include <filesystem>
#include <memory>

#include <twofold/options.h>

#include "launcher/collector.h"
#include "runtime/config/watch_settings.h"
#include "support/subprocess.h"

namespace twofold {

/// Must outlive the program that is started with its environment.
class Interception {
 public:
  /// Under a watch it leaves alone whatever bears on how the program behaves.
  explicit Interception(const Options& options, const std::optional<WatchSettings>& watch = {});

  const EnvironmentChanges& environment() const { return environment_; }
  /// As LD_PRELOAD names it.
  const std::string& library() const { return library_; }
  /// All that the program's processes have recorded so far. It can be called while they run.
  RunRecord record() const { return collector_.read(); }
  const Collector& collector() const { return collector_; }

 private:
  void prepareForProtection(const Options& options);

  /// Null if TMPDIR has no room. Few runs need it.
  std::unique_ptr<TemporaryDirectory> directory_;
  Collector collector_;
  std::string library_;
  EnvironmentChanges environment_;
};

/// A library of this installation, under a path that LD_PRELOAD can hold: maybe a link in
/// `directory`.
std::filesystem::path libraryToPreload(const std::string& name,
                                       const std::filesystem::path& directory);

}  // namespace twofold
