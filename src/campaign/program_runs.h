// Runs an unmodified program under the injector, and judges its data.
#pragma once

#include <twofold/options.h>

#include "runtime/injection/judge.h"
#include "support/subprocess.h"

namespace twofold::campaign {

struct Judging {
  /// Relative, for what is read back as floating-point numbers.
  std::optional<double> tolerance;
  bool doubles = false;
  /// A shell command that gets the program's output, and exits with 0 if it is right.
  std::string check;

  bool isExact() const { return !tolerance && check.empty(); }
  std::string inWords() const;
};

struct Program {
  std::vector<std::string> command;
  Options options;
  Judging judging;
};

struct ProgramRun {
  SubprocessResult process;
  Findings findings;
  RunRecord record;
  double seconds = 0;
};

/// Whether processes that get away from Twofold are looked for, and listed among the record's gaps.
enum class Following : uint8_t { None, Descendants };

/// Safe for several threads, unless it follows descendants.
ProgramRun runProgram(const Program& program, InjectionOrder order,
                      std::chrono::milliseconds timeout, Following following = Following::None);
/// As under `twofold run`. Throws a UsageError if it fails.
RunRecord runWithoutInjector(const Program& program, std::chrono::milliseconds timeout);

Data judgeData(const Judging& judging, const ProgramRun& reference, const ProgramRun& run);
bool wasKilledFromOutside(const SubprocessResult& process);
Ending endingOf(const ProgramRun& run);

/// The last line that it wrote to stderr, after a colon, if any.
std::string lastWordsOf(const SubprocessResult& process);

/// Gives the run's output to the command of `--check`. Throws if that is killed.
SubprocessResult runCheck(const Judging& judging, const ProgramRun& run);

}  // namespace twofold::campaign
