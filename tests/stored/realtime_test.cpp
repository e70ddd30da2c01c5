#include <twofold/tiling.h>

#include "stored/stored_files.h"

namespace twofold::test {
namespace {

TEST_F(StoredFiles, APlanGivesTheSameSchedule) {
  const SubprocessResult result =
      runTwofold({"schedule", stored("plan.toml"), "--json", fresh("schedule.json")});
  ASSERT_EQ(result.status, 0) << result.errors;
  expectKept(readJson(stored("schedule.json")), readJson(fresh("schedule.json")));
}

TEST_F(StoredFiles, ATilingPlanRuns) {
  std::vector<uint32_t> values(8192, 1);
  Session session({.scheme = Scheme::None}, "CUDA");
  const Buffer buffer = session.createBuffer(values.size() * sizeof(uint32_t));
  session.write(buffer, std::as_bytes(std::span(values)));
  const Kernel kernel = session.createKernel(readFile(stored("advance.ptx")), "advance");
  LaunchSequence sequence(session);
  for (int launch = 0; launch < 3; ++launch)
    sequence.add(kernel, {.global = {values.size()}, .local = {64}}, {buffer});

  sequence.loadPlan(stored("tiling.plan"));
  EXPECT_EQ(sequence.subLaunches(), 24);
  sequence.run();
  session.read(buffer, std::as_writable_bytes(std::span(values)));
  for (uint32_t index = 0; index < values.size(); ++index)
    ASSERT_EQ(values[index], 27 + 13 * index);
  sequence.savePlan(fresh("tiling.plan"));
  EXPECT_EQ(readFile(fresh("tiling.plan")), readFile(stored("tiling.plan")));
}

}  // namespace
}  // namespace twofold::test
