// twofold-compile: reads one encoded request from stdin and writes one encoded result to stdout.
#include <csignal>
#include <exception>

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "compiler/pipeline.h"
#include "compiler/resource_limits.h"
#include "support/files.h"
#include "support/text.h"

int main(int argc, char** /*argv*/) try {
  using namespace twofold;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The caller may have died before that, and then nobody reads the result.
  if (pollfd result{.fd = STDOUT_FILENO}; poll(&result, 1, 0) > 0) return 1;
  if (argc > 1 || isatty(STDIN_FILENO)) {
    printMessage("twofold-compile is run by Twofold itself; use 'twofold compile FILE'");
    return 2;
  }
  compiler::limitResources();
  const auto request = decode<CompileRequest>(readAll(STDIN_FILENO, "the request"));
  if (!request) {
    printMessage("the request is damaged, or from another version of Twofold");
    return 2;
  }
  writeAll(STDOUT_FILENO, encode(compiler::compile(*request)), "the result");
  return 0;
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return 1;
}
