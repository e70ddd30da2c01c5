#include "faults/work.h"
#include "own_cache.h"
#include "runtime/config/settings.h"
#include "runtime/units/quarantine.h"
#include "support/files.h"

namespace twofold {

void PrintTo(const Options& options, std::ostream* out) {
  *out << nameOf(options.scheme) << " " << nameOf(options.placement);
}

namespace test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Recovery : public testing::TestWithParam<Options> {
 protected:
  static Options with(const std::string& fault) {
    Options options = GetParam();
    options.fault = fault;
    return options;
  }
};

TEST_P(Recovery, RunsALaunchAgainAndReplaysThoseBehindIt) {
  for (const std::string replica : {"0", "1"}) {
    Options options = with("kernel=scale,bit=9,replica=" + replica);
    std::vector<FaultRecord> reported;
    options.onFault = [&](const FaultRecord& fault) { reported.push_back(fault); };
    Session session(options);
    Work work(session);
    work.launch("scale", {work.in, work.out});
    for (int launch = 0; launch < 3; ++launch) work.launch("update", {work.out});
    EXPECT_EQ(work.read(work.out), work.after(4));

    const RunRecord record = session.record();
    EXPECT_EQ(record.protectedLaunches, 4);
    ASSERT_EQ(record.faults.size(), 1);
    ASSERT_EQ(reported.size(), 1);
    for (const FaultRecord& fault : {record.faults[0], reported[0]}) {
      EXPECT_TRUE(fault.recovered);
      EXPECT_EQ(fault.diagnosis, "transient");
      EXPECT_THAT(fault.resolution, HasSubstr("rare data race"));
      EXPECT_GT(fault.secondsToVerdict, 0);
      EXPECT_GT(fault.secondsToRecovery.value_or(0), 0);
    }
  }
}

TEST_P(Recovery, OfAnUpdateInPlaceWorksWithAndWithoutACheckpoint) {
  for (const bool checkpoint : {false, true}) {
    Options options = with("kernel=update,launch=2,bit=9,replica=0");
    options.checkpoint = checkpoint;
    Session session(options);
    Work work(session);
    for (int launch = 0; launch < 3; ++launch) work.launch("update", {work.in});
    EXPECT_EQ(work.read(work.in), work.after(3));
    EXPECT_TRUE(session.record().faults.at(0).recovered);
  }
}

// A second run on what the first left would read the wrong value, write it again, and agree with
// itself.
TEST_P(Recovery, InPlaceStartsFromTheInputsEvenIfASecondRunWouldChangeNothing) {
  Session session(with("kernel=make_odd,bit=9,replica=0"));
  Work work(session);
  // So large that a CPU, too, compares fingerprints.
  const Words zeros(size_t{1} << 20);
  const Buffer values = session.createBuffer(zeros.size() * sizeof(uint32_t));
  session.write(values, std::as_bytes(std::span(zeros)));
  work.launch("make_odd", {values});
  EXPECT_THAT(work.read(values), testing::Each(1));
  EXPECT_TRUE(session.record().faults.at(0).recovered);
}

TEST_P(Recovery, IsNotTriedUnderThePolicyStop) {
  Options options = with("kernel=scale");
  options.onMismatch = Policy::Stop;
  Session session(options);
  Work work(session);
  work.launch("scale", {work.in, work.out});
  EXPECT_THROW(work.read(work.out), FaultDetected);
}

TEST_P(Recovery, ThePolicyContinueGoesOnWithThePrimarysResultAndNoFurtherAlarm) {
  Options options = with("kernel=update,bit=31,replica=0");
  options.onMismatch = Policy::Continue;
  Session session(options);
  Work work(session);
  for (int launch = 0; launch < 3; ++launch) work.launch("update", {work.in});
  Words differences = work.read(work.in);
  std::ranges::transform(differences, work.after(3), differences.begin(), std::bit_xor());
  std::erase(differences, 0);
  EXPECT_THAT(differences, ElementsAre(1U << 31));
  ASSERT_EQ(session.record().faults.size(), 1);
  EXPECT_FALSE(session.record().faults[0].recovered);
}

TEST_P(Recovery, APermanentFaultIsTracedToItsUnitWhichStaysOutInLaterRuns) {
  if (deviceInfo().units < 4) GTEST_SKIP() << "the device has no units to spare";
  const TemporaryDirectory directory;
  Options options = with("unit=2,launch=all,bit=9");
  options.quarantineFile = directory.path() / "bad.json";
  for (const bool known : {false, true}) {
    Session session(options);
    Work work(session);
    // Until the unit has had work, on either side.
    for (int round = 0; round < 20; ++round) {
      work.launch("scale", {work.in, work.out});
      work.launch("scale", {work.in, work.out});
      ASSERT_EQ(work.read(work.out), work.after(1));
    }
    const RunRecord record = session.record();
    EXPECT_EQ(record.protectedLaunches, 40);
    ASSERT_EQ(record.faults.size(), known ? 0 : 1);
    if (known) continue;
    EXPECT_TRUE(record.faults[0].recovered);
    EXPECT_EQ(record.faults[0].diagnosis, "permanent");
    EXPECT_THAT(record.faults[0].quarantined, ElementsAre(2));
  }
}

TEST_P(Recovery, OfAPermanentFaultStopsWhereNoUnitIsSpare) {
  if (deviceInfo().units != 2) GTEST_SKIP() << "this needs a device of two units";
  Session session(with("unit=1,launch=all,bit=9"));
  Work work(session);
  work.launch("scale", {work.in, work.out});
  EXPECT_THAT([&] { session.finish(); }, ThrowsMessage<FaultDetected>(HasSubstr("no spare unit")));
  EXPECT_EQ(session.record().faults.at(0).diagnosis, "permanent");
}

INSTANTIATE_TEST_SUITE_P(DiverseSchemes, Recovery,
                         testing::Values(Options{}, Options{.scheme = Scheme::DiverseFull},
                                         Options{.placement = Placement::Self}));

TEST(Twice, RecoversOnlyIfNoLaunchRanBehind) {
  for (const bool checkpoint : {false, true}) {
    Session session({.scheme = Scheme::Twice, .fault = "kernel=scale", .checkpoint = checkpoint});
    Work work(session);
    work.launch("scale", {work.in, work.out});
    work.launch("update", {work.out});
    if (checkpoint) {
      EXPECT_EQ(work.read(work.out), work.after(2));
    } else {
      EXPECT_THAT([&] { session.finish(); },
                  ThrowsMessage<FaultDetected>(HasSubstr("later launches")));
    }
  }
}

TEST(Quarantining, AllUnitsButOneStopsTheProgramInsteadOfLeavingItUnprotected) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "bad.json";
  for (uint32_t unit = 1; unit < deviceInfo().units; ++unit)
    Quarantine(file).add(deviceInfo(), unit, "a test");
  Session session({.quarantineFile = file});
  Work work(session);
  EXPECT_THAT([&] { work.launch("update", {work.in}); },
              ThrowsMessage<UsageError>(HasSubstr("no spare unit")));
}

TEST(PlantedFault, IsCompiledBeforeTheLaunchThatItHits) {
  const OwnCache cache;
  const auto entries = [&] {
    return std::ranges::distance(std::filesystem::directory_iterator(cache.folder()));
  };
  Session session({.fault = "kernel=scale,launch=2,bit=9"});
  Work work(session);
  work.launch("scale", {work.in, work.out});
  session.finish();
  const auto afterFirst = entries();
  work.launch("scale", {work.in, work.out});
  EXPECT_EQ(entries(), afterFirst);
  EXPECT_EQ(work.read(work.out), work.after(1));
  EXPECT_EQ(session.record().faults.size(), 1);
}

TEST(Deadline, ReportsALaunchThatIsStillRunning) {
  if (deviceInfo().name.starts_with("Fake")) GTEST_SKIP() << "the fake driver runs work at once";
  Session session({.deadline = std::chrono::milliseconds(1)});
  Work work(session);
  work.launch("slow", {work.out, deviceInfo().isCpu ? 200'000U : 5'000'000U});
  EXPECT_THAT([&] { session.finish(); },
              ThrowsMessage<FaultDetected>(HasSubstr("deadline of 1 ms")));
  EXPECT_EQ(session.record().faults.at(0).kind, "deadline");
}

TEST(Deadline, LetsALaunchPassThatEndsInTime) {
  Session session({.deadline = std::chrono::minutes(5)});
  Work work(session);
  work.launch("scale", {work.in, work.out});
  EXPECT_EQ(work.read(work.out), work.after(1));
}

TEST(Record, HasTheLatencyOfVerdictsAndTheTimeBetweenTwins) {
  Session session;
  Work work(session);
  work.launch("scale", {work.in, work.out});
  session.finish();
  const KernelRecord kernel = session.record().kernels.at(0);
  EXPECT_GT(kernel.verdictLatency.value().meanSeconds, 0);
  EXPECT_EQ(std::accumulate(kernel.twinGaps.begin(), kernel.twinGaps.end(), size_t{0}),
            work.items / 32 / 16);
}

}  // namespace
}  // namespace test
}  // namespace twofold
