#include "record/journal.h"

#include <gmock/gmock.h>

namespace twofold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Journal, MergesProcessesAndUnitesTheirUnits) {
  const TemporaryDirectory directory;
  for (const uint32_t unit : {0, 33}) {
    Journal journal(directory.path());
    Journal::Tally tally = journal.tally("blur", "diverse", {.name = "gpu"}, std::nullopt);
    std::vector<uint32_t> masks{0, 0, 0b100, 0};
    masks[unit / 32] = 1U << unit % 32;
    tally.countLaunch();
    tally.countVerdict(masks, {}, {});
    journal
        .tally("blur", "diverse", {.name = "gpu"},
               Reason{ReasonCode::NotRewritable, "it reads a clock"})
        .countLaunch();
    journal.addNote("the same note");
  }
  const RunRecord record = Journal::readDirectory(directory.path());
  ASSERT_EQ(record.kernels.size(), 2);
  EXPECT_EQ(record.kernels[0].launches, 2);
  EXPECT_THAT(record.kernels[0].units, ElementsAre(ElementsAre(0, 33), ElementsAre(2)));
  EXPECT_EQ(record.kernels[1].unprotectedReason, "it reads a clock");
  EXPECT_EQ(record.protectedLaunches, 2);
  EXPECT_EQ(record.unprotectedLaunches, 2);
  EXPECT_THAT(record.notes, ElementsAre("the same note"));
}

TEST(Journal, ALaunchWithoutAVerdictIsNotProtected) {
  Journal journal;
  journal.tally("blur", "diverse", {.name = "gpu"}, std::nullopt).countLaunch();
  const RunRecord record = journal.read();
  EXPECT_EQ(record.protectedLaunches, 0);
  EXPECT_THAT(record.kernels.at(0).unprotectedReason.value(), HasSubstr("ended before"));
}

TEST(Journal, KeepsEveryEntryAcrossSegments) {
  const TemporaryDirectory directory;
  Journal journal(directory.path());
  for (size_t kernel = 1; kernel <= 900; ++kernel) {
    journal
        .tally(std::string(kernel, 'k'), "none", {.name = "gpu"},
               Reason{ReasonCode::NotRewritable, "why"})
        .countLaunch();
  }
  journal.addFault({"mismatch", "blur", 3, std::array{4U, 7U}, {{{1}, {2, 3}}}, "words"});
  const RunRecord record = Journal::readDirectory(directory.path());
  EXPECT_EQ(record.kernels.size(), 900);
  const FaultRecord& fault = record.faults.at(0);
  EXPECT_EQ(fault.launch, 3);
  EXPECT_THAT(fault.groups.value(), ElementsAre(4, 7));
  EXPECT_THAT(fault.units, ElementsAre(ElementsAre(1), ElementsAre(2, 3)));
  EXPECT_EQ(fault.description, "words");
}

}  // namespace
}  // namespace twofold
