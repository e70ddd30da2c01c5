#include "stored/stored_files.h"

namespace twofold::test {
namespace {

// Only other programs read them, so today's must say what those did.
TEST_F(StoredFiles, BenchmarkResultsHaveTheSameKeys) {
  const SubprocessResult result = runTwofold({"bench", "--suite", "cuda", "--quick", "--case",
                                              "saxpy", "--json", fresh("benchmark.json")});
  ASSERT_EQ(result.status, 0) << result.errors;
  expectKept(readJson(stored("benchmark.json")), readJson(fresh("benchmark.json")),
             {"median_ms", "ratio"});
}

}  // namespace
}  // namespace twofold::test
