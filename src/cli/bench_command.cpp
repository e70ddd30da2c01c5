#include <twofold/error.h>
#include <unistd.h>

#include "cli/commands.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::cli {

int benchCommand(std::vector<std::string> words) {
  const std::string program = installedFile("bin/twofold-bench");
  words.insert(words.begin(), program);
  execv(program.c_str(), execArray(words).data());
  if (errno != ENOENT) throwSystemError("cannot run " + program);
  throw UsageError(formatted(
      "the benchmarks are not installed: {} is missing; build Twofold with TWOFOLD_WITH_BENCHMARKS",
      program));
}

}  // namespace twofold::cli
