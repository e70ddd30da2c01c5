#include "launcher/collector.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "record/journal.h"
#include "record/journal_entry.h"
#include "support/fault_json.h"

namespace twofold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

const Reason kReason{ReasonCode::NotRewritable, "it reads a clock"};

class Collected : public testing::Test {
 protected:
  Collector collector;
  RunLink link{collector.address()};
};

TEST_F(Collected, JournalsAreMergedAndTheirUnitsUnited) {
  for (const uint32_t unit : {0, 33}) {
    Journal journal(&link);
    Journal::Tally tally = journal.tally("blur", "diverse", {.name = "gpu"}, std::nullopt);
    std::vector<uint32_t> masks{0, 0, 0b100, 0};
    masks[unit / 32] = 1U << unit % 32;
    tally.countLaunch();
    tally.countVerdict(masks, {}, {});
    journal.tally("blur", "diverse", {.name = "gpu"}, kReason).countLaunch();
    journal.addNote("the same note");
  }
  const RunRecord record = collector.read();
  ASSERT_EQ(record.kernels.size(), 2);
  EXPECT_EQ(record.kernels[0].launches, 2);
  EXPECT_THAT(record.kernels[0].units, ElementsAre(ElementsAre(0, 33), ElementsAre(2)));
  EXPECT_EQ(record.kernels[0].reasonCode, "");
  EXPECT_EQ(record.kernels[1].unprotectedReason, "it reads a clock");
  EXPECT_EQ(record.kernels[1].reasonCode, "not_rewritable");
  EXPECT_EQ(record.protectedLaunches, 2);
  EXPECT_EQ(record.unprotectedLaunches, 2);
  EXPECT_THAT(record.notes, ElementsAre("the same note"));
  EXPECT_THAT(record.gaps, IsEmpty());
}

TEST_F(Collected, SamplesOfSeveralProcessesAddUp) {
  for (int process = 0; process < 2; ++process) {
    Journal journal(&link);
    Journal::Tally tally = journal.tally("blur", "none", {.name = "gpu"}, notSampledReason());
    for (int sample = 0; sample < 3; ++sample) tally.countSample(250'000'000);
    tally.countSkip();
    tally.countSkip();
    tally.countUnexplained();
    tally.addOverhead(2'000'000'000);
  }
  EXPECT_THAT(collector.read().kernels.at(0).sampling,
              testing::FieldsAre(6, 4, 2, testing::DoubleEq(1.5), testing::DoubleEq(4)));
}

TEST_F(Collected, IdenticalDevicesKeepTheirOwnRows) {
  Journal journal(&link);
  for (const char* uuid : {"GPU-1", "GPU-2", "GPU-1"})
    journal.tally("blur", "diverse", {.name = "gpu", .uuid = uuid}, kReason).countLaunch();
  const RunRecord record = collector.read();
  ASSERT_THAT(record.kernels, SizeIs(2));
  EXPECT_EQ(record.kernels[0].launches, 2);
  EXPECT_EQ(record.kernels[1].deviceUuid, "GPU-2");
  EXPECT_THAT(record.devices, SizeIs(2));
  EXPECT_THAT(record.processes.at(0).deviceUuids, ElementsAre("GPU-1", "GPU-2"));
}

TEST_F(Collected, JournalsCanBeReadWhileTheyGrow) {
  Journal journal(&link);
  Journal::Tally tally = journal.tally("blur", "diverse", {.name = "gpu"}, std::nullopt);
  tally.countLaunch();
  EXPECT_EQ(collector.read().kernels.at(0).reasonCode, "no_verdict");
  tally.countVerdict({}, {}, {});
  EXPECT_EQ(collector.read().protectedLaunches, 1);
  EXPECT_EQ(collector.read().unprotectedLaunches, 0);
}

TEST_F(Collected, AFaultArrivesWholeBehindManySegments) {
  constexpr size_t kNameBytes = 10'000;
  constexpr size_t kKernels = 2 * kJournalSegmentBytes / kNameBytes;
  Journal journal(&link);
  FaultRecord fault{"mismatch", "blur", 3, std::array{4U, 7U}, {{{1}, {2, 3}}}, "words", "gpu"};
  journal.addFault(fault);
  for (size_t kernel = 0; kernel < kKernels; ++kernel) {
    journal.tally(std::to_string(kernel) + std::string(kNameBytes, 'k'), "none", {}, kReason)
        .countLaunch();
  }
  fault.recovered = true;
  fault.diagnosis = "transient";
  fault.secondsToRecovery = 0.25;
  fault.evidence = {"duplicate", "ecc"};
  fault.deviceUuid = "GPU-1";
  journal.resolveFault(fault);
  const RunRecord record = collector.read();
  EXPECT_EQ(record.kernels.size(), kKernels);
  ASSERT_THAT(record.faults, SizeIs(1));
  EXPECT_EQ(faultToJson(record.faults[0]), faultToJson(fault));
  EXPECT_THAT(record.faults[0].evidence, ElementsAre("duplicate", "ecc"));
}

TEST_F(Collected, AStrangerGetsNothingAndHoldsNobodyUp) {
  const SocketAddress address = collector.address().sockets()[0];
  const FileDescriptor silent(socket(AF_UNIX, SOCK_STREAM, 0));
  ASSERT_EQ(connect(silent.get(), address.get(), address.length), 0);
  RunAddress guessed = collector.address();
  guessed.key[0] ^= 1;
  EXPECT_FALSE(RunLink(guessed).newJournalSegment());
  EXPECT_TRUE(link.newJournalSegment());
}

TEST_F(Collected, AProcessTakesNoMemoryFromARunWithoutTheProof) {
  RunAddress other = collector.address();
  other.proof[0] ^= 1;
  EXPECT_FALSE(RunLink(other).newJournalSegment());
}

TEST_F(Collected, AJournalThatCannotBeHadLeavesAGapAndStopsNothing) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
  const rlimit none{0, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  Journal journal(&link);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
  journal.tally("blur", "diverse", {}, kReason).countLaunch();
  EXPECT_FALSE(journal.isShared());
  EXPECT_EQ(journal.read().unprotectedLaunches, 1);
  EXPECT_THAT(collector.read().gaps, ElementsAre(HasSubstr("got no room in the record")));
}

TEST_F(Collected, ADamagedJournalLeavesAGap) {
  std::ranges::fill(link.newJournalSegment().bytes().first(64), std::byte{1});
  EXPECT_THAT(collector.read().gaps, ElementsAre(HasSubstr("wrote over its journal")));
}

TEST_F(Collected, ManyGapsHideNoStop) {
  for (int gap = 0; gap < 100; ++gap) link.post(NoticeBoard::Kind::Gap, {std::to_string(gap / 2)});
  link.post(NoticeBoard::Kind::Stop, {"the ", "cause"});
  const RunRecord record = collector.read();
  EXPECT_EQ(record.gaps.at(1), "1");
  EXPECT_EQ(record.gaps.back(), "and more of these");
  EXPECT_THAT(record.stops, ElementsAre("the cause"));
}

}  // namespace
}  // namespace twofold
