// Runs commands under `twofold run`, and reads their records.
#pragma once

#include <ostream>

#include <gmock/gmock.h>

#include "support/subprocess.h"

namespace twofold::test {

using Strings = std::vector<std::string>;
using Units = std::vector<std::vector<uint32_t>>;

/// The client's status when the device lacks something. Its output says what.
inline constexpr int kSkipped = 77;

inline constexpr std::chrono::minutes kPatience{2};

struct ListedKernel {
  std::string name;
  std::string scheme;
  uint64_t launches = 0;
  /// Empty if they were protected.
  std::string reason;
  Units units;
  std::string route;
};

struct ListedFault {
  std::string kind;
  std::string kernel;
  uint64_t launch = 0;
  std::vector<uint32_t> groups;
  Units units;
  std::vector<uint32_t> badUnits;
};

struct ProtectedRun : SubprocessResult {
  std::string verdict;
  int programStatus = 0;
  std::vector<ListedKernel> kernels;
  std::vector<ListedFault> faults;
  Strings notes;
  Strings stops;
};

Strings operator+(Strings first, const Strings& second);

/// The command line of the test client.
Strings client(const Strings& arguments);

/// The front of a command line that takes a variable away so that Twofold cannot put it back.
Strings without(const std::string& variable);

SubprocessResult runTwofold(const Strings& arguments, const EnvironmentChanges& environment = {},
                            std::chrono::minutes patience = kPatience);

/// Also checks that the record's totals agree with its lists.
ProtectedRun runProtected(const Strings& options, const Strings& command,
                          const EnvironmentChanges& environment = {},
                          std::chrono::minutes patience = kPatience);

/// Without a reason, protected launches; otherwise those whose reason contains it.
testing::Matcher<ListedKernel> listed(const std::string& name, uint64_t launches,
                                      const std::string& reason = "");

/// Both replicas have units, and share none.
testing::Matcher<Units> areDisjoint();

void PrintTo(const ListedKernel& kernel, std::ostream* out);

}  // namespace twofold::test
