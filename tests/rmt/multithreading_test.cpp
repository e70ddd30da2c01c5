// Paired lanes and paired groups, on the device that TWOFOLD_DEVICE names.
#include <twofold/campaign.h>

#include "rmt/work.h"
#include "runtime/config/settings.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

bool onFakeDriver() { return deviceInfo().name.starts_with("Fake"); }

std::vector<Words> afterEverything(const Options& options, RunRecord& record) {
  Session session(options);
  Work work = pairedWork(session);
  const Buffer counts = session.createBuffer(work.out.size());
  const Buffer wide = session.createBuffer(work.out.size());
  for (int launch = 0; launch < 3; ++launch)
    work.launch("everything", {work.in, work.out, counts, wide});
  std::vector<Words> results{work.read(work.out), work.read(counts), work.read(wide)};
  record = session.record();
  return results;
}

const std::vector<Words>& everythingUnprotected() {
  RunRecord ignored;
  static const std::vector<Words> kResults = afterEverything({.scheme = Scheme::None}, ignored);
  return kResults;
}

class EachScheme : public testing::TestWithParam<Scheme> {};

TEST_P(EachScheme, KeepsReadBacksUpdatesInPlaceAndAtomicsRight) {
  RunRecord record;
  const std::vector<Words> results = afterEverything({.scheme = GetParam(), .fpEvery = 3}, record);
  EXPECT_EQ(results, everythingUnprotected());
  EXPECT_EQ(results[1][0], 3 * results[1].size() / 32);
  ASSERT_EQ(record.kernels.size(), 1);
  EXPECT_EQ(record.kernels[0].scheme, nameOf(GetParam()));
  EXPECT_EQ(record.protectedLaunches, 3);
  EXPECT_THAT(record.faults, testing::IsEmpty());
  // A CPU's threads may not run at once.
  if (!deviceInfo().isCpu) EXPECT_THAT(record.notes, testing::IsEmpty());
}

TEST_P(EachScheme, RecoversFromAFlipInEitherTwinAndReplaysWhatFollowed) {
  for (const int replica : {0, 1}) {
    Session session(
        {.scheme = GetParam(),
         .fault = formatted("kernel=scale,launch=2,replica={},group=5,bit=9", replica)});
    Work work = pairedWork(session);
    const Buffer between = session.createBuffer(work.out.size());
    work.launch("scale", {work.in, work.out});
    work.launch("scale", {work.out, between});
    work.launch("scale", {between, work.out});
    EXPECT_EQ(work.read(work.out), work.after(3));
    const RunRecord record = session.record();
    ASSERT_EQ(record.faults.size(), 1);
    EXPECT_TRUE(record.faults[0].recovered) << record.faults[0].resolution;
    EXPECT_EQ(record.faults[0].launch, 2);
    const auto groups = record.faults[0].groups.value_or(std::array<uint32_t, 2>{});
    EXPECT_TRUE(groups[0] <= 5 && 5 <= groups[1]) << record.faults[0].description;
    EXPECT_THAT(schemesOf(session, "scale"), ElementsAre(Pair(nameOf(GetParam()), 3)));
  }
}

TEST_P(EachScheme, WithholdsTheWrongStore) {
  Session session({.scheme = GetParam(),
                   .fault = "kernel=scale,replica=0,group=5,bit=30",
                   .onMismatch = Policy::Continue,
                   .fpEvery = 1});
  Work work = pairedWork(session);
  work.launch("scale", {work.in, work.out});
  const Words words = work.read(work.out);
  const RunRecord record = session.record();
  ASSERT_EQ(record.faults.size(), 1);
  if (!record.notes.empty()) GTEST_SKIP() << record.notes[0];
  EXPECT_THAT(record.faults[0].description,
              HasSubstr("group 5: the twins disagreed about a store"));
  EXPECT_LT(std::ranges::max(words), 1U << 30);
  EXPECT_GE(std::ranges::count(words, 0U), 1);
}

TEST_P(EachScheme, FallsBackForAKernelThatTrustsItsWarp) {
  Session session({.scheme = GetParam()});
  Work work = pairedWork(session);
  work.launch("trusts_its_warp", {work.in, work.out});
  EXPECT_EQ(work.read(work.out), work.after(1));
  EXPECT_THAT(schemesOf(session, "trusts_its_warp"), ElementsAre(Pair("diverse", 1)));
  EXPECT_THAT(session.record().notes,
              ElementsAre(HasSubstr("run in step (volatile local memory)")));
}

// The fake CUDA driver would end the campaign at a stray access or a deadlock.
TEST_P(EachScheme, NoFaultInOneLanesComputationIsSilent) {
  Campaign campaign(FaultModel::Transient, {.scheme = GetParam()});
  Work work = pairedWork(campaign.session());
  size_t recovered = 0;
  for (const Trial& trial : campaign.run({40, 1}, [&] {
         work.launch("told_where", {work.in, work.out});
         work.read(work.out);
       })) {
    recovered += trial.outcome == Outcome::Recovered ? 1 : 0;
    if (trial.outcome != Outcome::SilentCorruption) continue;
    EXPECT_THAT(trial.description + trial.site,
                testing::ContainsRegex("the warp of|store|predicate"));
  }
  EXPECT_GE(recovered, 2);
}

INSTANTIATE_TEST_SUITE_P(Multithreading, EachScheme,
                         testing::Values(Scheme::IntraLds, Scheme::IntraPermute, Scheme::Inter,
                                         Scheme::InterFp),
                         [](const auto& test) {
                           return join(split(nameOf(test.param), "-"), "_");
                         });

TEST(PairedLanes, FallBackForAGroupThatIsTooLargeToDouble) {
  Session session({.scheme = Scheme::IntraPermute});
  Work work = pairedWork(session);
  const size_t largest = deviceInfo().maxGroupSize;
  const Kernel scale = session.createKernel(work.source, "scale");
  const Buffer big = session.createBuffer(largest * sizeof(uint32_t));
  const Buffer result = session.createBuffer(big.size());
  for (const size_t size : {largest, largest / 2})
    session.launch(scale, {{largest}, {size}}, {big, result});
  EXPECT_THAT(schemesOf(session, "scale"),
              ElementsAre(Pair("diverse", 1), Pair("intra-permute", 1)));
  EXPECT_THAT(session.record().notes,
              ElementsAre(formatted("kernel scale falls back from intra-permute to diverse: its "
                                    "groups of {} are too large to double",
                                    largest)));
}

TEST(PairedLanes, LeaveALoopThatWaitsForAWithheldStore) {
  Session session(
      {.scheme = Scheme::IntraPermute, .fault = "kernel=drain,replica=1", .checkpoint = true});
  Work work = pairedWork(session);
  const Words fives(work.items, 5);
  session.write(work.in, std::as_bytes(std::span(fives)));
  work.launch("drain", {work.in, work.out});
  EXPECT_EQ(work.read(work.out), fives);
  EXPECT_THAT(session.record().faults, ElementsAre(testing::Field(&FaultRecord::recovered, true)));
}

// Flips the same bit of every store on the first unit that makes one.
std::string withBadUnit(Options options, const char* kernel, const std::string& replica) {
  constexpr uint32_t kAttempts = 40;
  options.onMismatch = Policy::Continue;
  for (uint32_t attempt = 0; attempt < kAttempts; ++attempt) {
    options.fault = formatted("launch=all,unit={},bit=30{}", attempt % deviceInfo().units, replica);
    Session session(options);
    Work work = pairedWork(session);
    work.launch(kernel, {work.in, work.out});
    const bool wrong = std::ranges::max(work.read(work.out)) >= 1U << 30;
    if (!session.record().faults.empty()) return "detected";
    if (wrong) return "silent";
  }
  return "not planted";
}

TEST(PairedLanes, ShareTheFaultsOfTheirUnit) {
  EXPECT_EQ(withBadUnit({.scheme = Scheme::IntraPermute}, "scale", ""), "silent");
  EXPECT_EQ(withBadUnit({}, "scale", ""), "detected");
}

TEST(PairedGroups, XorMissesPairedFlipsThatCrc32AndTheDefaultCatch) {
  const auto outcome = [](Hash hash) {
    return withBadUnit({.scheme = Scheme::InterFp, .hash = hash, .fpEvery = 2}, "two_halves",
                       ",replica=0");
  };
  EXPECT_EQ(outcome(Hash::Xor), "silent");
  EXPECT_EQ(outcome(Hash::Crc32), "detected");
  EXPECT_EQ(outcome(Hash::Default), "detected");
}

class OneGroupAtATime : public testing::Test {
 protected:
  void SetUp() override {
    if (!onFakeDriver()) GTEST_SKIP() << "only the fake CUDA driver can be told how to schedule";
    setenv("FAKE_CUDA_RESIDENT_BLOCKS", "1", 1);
  }
  void TearDown() override { unsetenv("FAKE_CUDA_RESIDENT_BLOCKS"); }
};

TEST_F(OneGroupAtATime, TwinsStopWaitingAndTheResultIsRight) {
  RunRecord record;
  EXPECT_EQ(afterEverything({.scheme = Scheme::Inter}, record), everythingUnprotected());
  EXPECT_EQ(record.protectedLaunches, 3);
  EXPECT_THAT(record.faults, testing::IsEmpty());
  EXPECT_THAT(record.notes, ElementsAre(HasSubstr("did not always run at the same time")));
}

TEST_F(OneGroupAtATime, AFaultIsStillFound) {
  Session session({.scheme = Scheme::Inter,
                   .fault = "kernel=scale,replica=0,group=9",
                   .onMismatch = Policy::Stop});
  Work work = pairedWork(session);
  work.launch("scale", {work.in, work.out});
  EXPECT_THAT([&] { session.finish(); },
              ThrowsMessage<FaultDetected>(HasSubstr("wrote different values")));
}

}  // namespace
}  // namespace twofold::test
