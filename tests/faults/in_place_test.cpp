// Launches that update their data in place are recovered with no option, or not at all.
#include <gmock/gmock.h>

#include "faults/work.h"
#include "support/text.h"
#include "twofold/campaign.h"

namespace twofold::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

Options flipIn(const std::string& kernel, int launch, int replica = 0) {
  return {.fault = formatted("kernel={},launch={},replica={},bit=9", kernel, launch, replica)};
}

void expectRecovered(const Session& session) {
  const RunRecord record = session.record();
  ASSERT_EQ(record.faults.size(), 1);
  EXPECT_TRUE(record.faults[0].recovered);
  EXPECT_THAT(record.faults[0].evidence, Contains("checkpoint"));
}

void addTo(Words& sums, const Words& terms) {
  std::ranges::transform(sums, terms, sums.begin(), std::plus());
}

// The waits let the history start anew now and then.
TEST(InPlace, AnyLaunchOfManyIsRecovered) {
  for (const int launch : {1, 2, 37, 64, 89}) {
    Session session(flipIn("update", launch, launch % 2));
    Work work(session);
    for (int step = 1; step <= 90; ++step) {
      work.launch("update", {work.in});
      if (step % 3 == 0) session.finish();
    }
    EXPECT_EQ(work.read(work.in), work.after(90)) << launch;
    expectRecovered(session);
  }
}

TEST(InPlace, InputsThatLaterLaunchesOverwroteAreComputedAgain) {
  for (const int launch : {1, 2, 4}) {
    Session session(flipIn("accumulate", launch));
    Work work(session);
    Words expected = work.counting;
    for (int step = 0; step < 5; ++step) {
      work.launch("scale", {work.in, work.out});
      work.launch("accumulate", {work.out, work.in});
      for (uint32_t& word : expected) word += 3 * word + 1;
    }
    EXPECT_EQ(work.read(work.in), expected) << launch;
    expectRecovered(session);
  }
}

TEST(InPlace, AnInputThatWasUploadedAgainOrFreedIsNotNeeded) {
  for (const bool frees : {false, true}) {
    Session session(flipIn("accumulate", 3));
    Work work(session);
    Words expected = work.counting;
    Buffer terms = work.out;
    for (int step = 1; step <= 4; ++step) {
      if (frees) terms = session.createBuffer(work.items * sizeof(uint32_t));
      const Words values = work.after(step);
      session.write(terms, std::as_bytes(std::span(values)));
      work.launch("accumulate", {terms, work.in});
      session.finish();
      addTo(expected, values);
    }
    EXPECT_EQ(work.read(work.in), expected);
    expectRecovered(session);
  }
}

// The upload makes the last launch begin a new restore point, before the flip has its verdict.
TEST(InPlace, AnInputIsNotLostToALaterLaunchThatWasHalted) {
  Session session(flipIn("update", 1));
  Work work(session);
  const auto counting = std::as_bytes(std::span(work.counting));
  const Buffer terms = session.createBuffer(counting.size());
  session.write(terms, counting);
  session.write(work.out, counting);
  work.launch("accumulate", {terms, work.in});
  work.launch("accumulate", {terms, work.out});
  session.finish();
  work.launch("update", {work.in});
  session.write(work.out, counting);
  work.launch("update", {terms});
  Words expected = work.counting;
  for (uint32_t& word : expected) word = 3 * (2 * word) + 1;
  EXPECT_EQ(work.read(work.in), expected);
  EXPECT_EQ(work.read(terms), work.after(1));
  expectRecovered(session);
}

// On a GPU the shadow drops its atomics, so the primary's sums are the only ones.
TEST(InPlace, AtomicsAreAppliedOnce) {
  for (const int launch : {1, 3}) {
    Session session(flipIn("add_atomically", launch));
    Work work(session);
    Words expected = work.after(1);
    session.write(work.out, std::as_bytes(std::span(expected)));
    for (int step = 0; step < 4; ++step) {
      work.launch("add_atomically", {work.in, work.out});
      addTo(expected, work.counting);
    }
    EXPECT_EQ(work.read(work.out), expected);
    expectRecovered(session);
  }
}

TEST(InPlace, ABadUnitIsLeftOutOfTheLaunchesThatAreRepeated) {
  if (deviceInfo().units < 4) GTEST_SKIP() << "the device has no units to spare";
  Session session({.fault = "kernel=accumulate,unit=2,launch=all,bit=9"});
  Work work(session);
  const Words zeros(work.items);
  session.write(work.out, std::as_bytes(std::span(zeros)));
  for (int step = 0; step < 20; ++step) {
    work.launch("update", {work.in});
    work.launch("accumulate", {work.out, work.in});
  }
  EXPECT_EQ(work.read(work.in), work.after(20));
  expectRecovered(session);
  EXPECT_THAT(session.record().faults.at(0).quarantined, testing::ElementsAre(2));
}

TEST(InPlace, WithoutRoomForACopyItStopsAndStaysProtected) {
  Options options = flipIn("update", 2);
  options.mirrorLimit = Work::itemsFor() * sizeof(uint32_t);
  Session session(options);
  Work work(session);
  for (int step = 0; step < 2; ++step) work.launch("update", {work.in});
  EXPECT_THAT([&] { session.finish(); }, ThrowsMessage<FaultDetected>(HasSubstr("--checkpoint")));
}

TEST(InPlace, ACopyGivesWayToAMirror) {
  Session session({.mirrorLimit = 2 * Work::itemsFor() * sizeof(uint32_t)});
  Work work(session);
  work.launch("update", {work.in});
  work.launch("update", {work.out});
  session.finish();
  EXPECT_EQ(session.record().protectedLaunches, 2);
}

// The upload makes the next launch save data that has been in memory, beside its mirror, for a
// while.
TEST(InPlace, NoCampaignRecoversAWrongResult) {
  for (const FaultModel model :
       {FaultModel::Transient, FaultModel::Permanent, FaultModel::Memory}) {
    Campaign campaign(model, {});
    Work work(campaign.session());
    const std::vector<Trial> trials = campaign.run({deviceInfo().units < 16 ? 80U : 400U, 3}, [&] {
      for (int round = 0; round < 2; ++round) {
        work.session->write(work.out, std::as_bytes(std::span(work.counting)));
        work.launch("accumulate", {work.out, work.in});
        work.launch("add_atomically", {work.in, work.out});
      }
      work.read(work.in);
      work.read(work.out);
    });
    EXPECT_EQ(std::ranges::count_if(trials, &Trial::isRecoveredYetWrong), 0);
    if (model != FaultModel::Permanent)
      EXPECT_THAT(trials, Contains(Field(&Trial::outcome, Outcome::Recovered)));
    if (model == FaultModel::Memory)
      EXPECT_THAT(trials, Contains(Field(&Trial::description, HasSubstr("when it was saved"))));
  }
}

}  // namespace
}  // namespace twofold::test
