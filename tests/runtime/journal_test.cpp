#include "record/journal.h"

#include <gmock/gmock.h>

namespace twofold {
namespace {

using testing::HasSubstr;

TEST(Journal, ALaunchWithoutAVerdictIsNotProtected) {
  Journal journal;
  journal.tally("blur", "diverse", {.name = "gpu"}, std::nullopt).countLaunch();
  const RunRecord record = journal.read();
  EXPECT_EQ(record.protectedLaunches, 0);
  EXPECT_THAT(record.kernels.at(0).unprotectedReason.value(), HasSubstr("ended before"));
}

}  // namespace
}  // namespace twofold
