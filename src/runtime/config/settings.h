// Options as text: for the command line, the record, and the way into the program's process.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <twofold/options.h>

#include "runtime/config/watch_settings.h"
#include "support/subprocess.h"

namespace twofold {

inline constexpr int kExitMismatch = 86;
inline constexpr int kExitUnprotected = 87;
inline constexpr int kExitOwnError = 125;

struct FaultSpec {
  /// A fault of a kernel in clusters is traced only to the two units of a TPC.
  bool mayMakeBad(uint32_t suspect) const { return unit ? *unit / 2 == suspect / 2 : permanent; }

  /// Empty for whichever kernel gets there first.
  std::string kernel;
  uint64_t launch = 1;
  std::optional<uint32_t> replica;
  std::optional<uint32_t> unit;
  std::optional<uint32_t> group;
  uint32_t bit = 0;
  /// Every write that matches is hit, in every launch.
  bool permanent = false;
};

// Each throws a UsageError that names the valid choices.
Scheme parseScheme(const std::string& name);
Hash parseHash(const std::string& name);
uint32_t parseFpEvery(const std::string& text);
Coverage parseCoverage(const std::string& name);
Placement parsePlacement(const std::string& name);
Split parseSplit(const std::string& name);
Policy parsePolicy(const std::string& name);
FaultSpec parseFaultSpec(const std::string& text);

std::string nameOf(Scheme scheme);
std::string nameOf(Placement placement);
std::string nameOf(Policy policy);
std::string nameOf(Hash hash);
/// The scheme's name, then whatever else tells its campaigns apart.
std::string describeScheme(const Options& options);

/// The rules as text, with what they leave open filled in from the other options.
std::string encodeRules(const Options& options);
std::vector<KernelRule> decodeRules(const std::string& text);

/// A variable for every row of the option table, so that none is inherited from an outer run.
EnvironmentChanges toEnvironment(const Options& options,
                                 const std::optional<WatchSettings>& watch = {});
Options optionsFromEnvironment();
/// Nothing outside `twofold watch`.
std::optional<WatchSettings> watchFromEnvironment();

}  // namespace twofold
