#include "failing_calls/sweep.h"

#include <algorithm>

namespace twofold::test {
namespace {

constexpr int kStopped = 86;

ProtectedRun runFailing(const Recovery& recovery, uint64_t call, const std::string& kind) {
  return runProtected(recovery.options, recovery.command + Strings{std::to_string(call), kind},
                      recovery.environment);
}

bool failedClosed(const Recovery& recovery, const ProtectedRun& run) {
  // The client checks its data, and ends with 1 at the first wrong value or error.
  if (run.programStatus == 0) return run.status == 0 || run.status == kStopped;
  if (run.programStatus == kStopped) return run.status == kStopped;
  return run.programStatus == 1 &&
         std::ranges::any_of(recovery.driverErrors, [&](const std::string& error) {
           return run.errors.find(error + "\n") != std::string::npos;
         });
}

}  // namespace

void PrintTo(const Recovery& recovery, std::ostream* out) { *out << recovery.name; }

void expectToFailClosed(const Recovery& recovery, uint64_t mostCalls) {
  // The first run fills the cache, and so makes more calls than the others will.
  runFailing(recovery, 0, "passing");
  const ProtectedRun undisturbed = runFailing(recovery, 0, "passing");
  if (undisturbed.programStatus == kSkipped) GTEST_SKIP() << undisturbed.output;
  ASSERT_EQ(undisturbed.status, 0) << undisturbed.errors;
  ASSERT_EQ(undisturbed.verdict, "recovered");
  const uint64_t calls = std::stoull(undisturbed.output);
  const uint64_t stride = std::max<uint64_t>(calls / mostCalls, 1);

  uint64_t stops = 0;
  for (uint64_t call = (stride + 1) / 2; call <= calls; call += stride) {
    for (const char* kind : {"passing", "lasting"}) {
      const ProtectedRun run = runFailing(recovery, call, kind);
      EXPECT_TRUE(failedClosed(recovery, run))
          << "a " << kind << " failure of call " << call << " of " << calls
          << " ended the program with " << run.programStatus << ":\n"
          << run.errors;
      if (run.status == kStopped) ++stops;
    }
  }
  EXPECT_GT(stops, 0U) << "no failure reached the recovery";
}

}  // namespace twofold::test
