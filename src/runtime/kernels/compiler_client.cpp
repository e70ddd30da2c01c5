#include "runtime/kernels/compiler_client.h"

#include <algorithm>

#include <twofold/error.h>

#include "device/clock.h"
#include "support/digest.h"
#include "support/installation.h"
#include "support/subprocess.h"
#include "support/symbols.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view compilerDigest();
}

CompileResult runCompiler(const CompileRequest& request) {
  constexpr uint64_t kDefaultTimeout = 120;
  constexpr uint64_t kLongestTimeout = 86400;
  const uint64_t seconds = std::min(
      kLongestTimeout, parseUnsigned(environmentValue("TWOFOLD_COMPILE_TIMEOUT").value_or(""))
                           .value_or(kDefaultTimeout));
  const std::string compiler =
      environmentValue("TWOFOLD_COMPILER").value_or(installedFile("bin/twofold-compile"));
  const SubprocessResult process = run({.command = {compiler},
                                        .environment = {{"LD_PRELOAD", std::nullopt}},
                                        .input = encode(request),
                                        .timeout = std::chrono::seconds(seconds)});
  if (process.timedOut) {
    throw Error(
        formatted("Twofold's compiler took more than {} s; TWOFOLD_COMPILE_TIMEOUT raises "
                  "the limit",
                  seconds));
  }
  if (environmentValue("TWOFOLD_DUMP_IR")) std::fputs(process.errors.c_str(), stderr);
  if (auto result = decode<CompileResult>(process.output)) return *result;
  throw Error(formatted("Twofold's compiler crashed{}{}",
                        process.status ? formatted(" with status {}", *process.status) : "",
                        process.errors.empty() ? "" : ": " + firstError(process.errors)));
}

CompileResult compileCached(const CompileRequest& request, const Cache& cache) {
  const std::string key = "kernel-" + digest({embedded::compilerDigest(), encode(request)});
  const std::string subject = request.kernel.empty() ? "a kernel of Twofold's own"
                                                     : "kernel " + readableName(request.kernel);
  if (const auto entry = cache.load(key)) {
    if (auto result = decode<CompileResult>(*entry)) {
      printDetail(formatted("{}: taken from the cache, as {}", subject, key));
      return *result;
    }
  }
  const auto start = HostClock::now();
  CompileResult result = runCompiler(request);
  printDetail(formatted("{}: transformed in {:.2f} s", subject, secondsSince(start)));
  if (result.reproducible) cache.store(key, encode(result));
  return result;
}

std::string firstError(const std::string& log) {
  constexpr size_t kLongest = 300;
  const std::vector<std::string> lines = split(log, "\r\n");
  const auto error = std::ranges::find_if(
      lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
  if (lines.empty()) return "no message";
  return (error != lines.end() ? *error : lines.front()).substr(0, kLongest);
}

}  // namespace twofold
