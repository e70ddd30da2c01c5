// A launch is recovered only from inputs that are shown to be intact.
#include <twofold/campaign.h>

#include "faults/work.h"

namespace twofold::test {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<std::string> evidenceOf(const Session& session) {
  const RunRecord record = session.record();
  EXPECT_EQ(record.faults.size(), 1);
  EXPECT_TRUE(record.faults.at(0).recovered);
  return record.faults.at(0).evidence;
}

TEST(Evidence, OfAnUploadedInputIsItsBaseline) {
  Session session({.fault = "kernel=scale,launch=3,bit=9"});
  Work work(session);
  work.launch("scale", {work.in, work.out});
  // The baseline must follow a change of a part.
  work.counting[7] = 1000;
  session.write(work.in, std::as_bytes(std::span(work.counting).subspan(7, 1)),
                7 * sizeof(uint32_t));
  work.launch("scale", {work.in, work.out});
  work.launch("scale", {work.in, work.out});
  EXPECT_EQ(work.read(work.out), work.after(1));
  EXPECT_THAT(evidenceOf(session), ElementsAre("baseline"));
}

TEST(Evidence, OfAComputedInputSurvivesTheLaunchesThatOverwriteItLater) {
  Session session({.fault = "kernel=scale,launch=2,bit=9"});
  Work work(session);
  for (int round = 0; round < 3; ++round) {
    work.launch("scale", {work.in, work.out});
    work.launch("scale", {work.out, work.in});
  }
  EXPECT_EQ(work.read(work.in), work.after(6));
  // A CPU compares buffers, which leaves the mirror up to date.
  const char* wanted = deviceInfo().isCpu                  ? "duplicate"
                       : deviceInfo().correctsMemoryErrors ? "ecc"
                                                           : "baseline";
  EXPECT_THAT(evidenceOf(session), ElementsAre(wanted));
}

TEST(Evidence, IsNamedForDuplicatesAndCheckpointsAndEmptyWithoutInputs) {
  Session full({.scheme = Scheme::DiverseFull, .fault = "kernel=scale"});
  Work duplicated(full);
  duplicated.launch("scale", {duplicated.in, duplicated.out});
  full.finish();
  EXPECT_THAT(evidenceOf(full), ElementsAre("duplicate"));

  Session saving({.fault = "kernel=update", .checkpoint = true});
  Work inPlace(saving);
  inPlace.launch("update", {inPlace.in});
  saving.finish();
  EXPECT_THAT(evidenceOf(saving), ElementsAre("checkpoint"));

  Session plain({.fault = "kernel=slow"});
  Work pure(plain);
  pure.launch("slow", {pure.out, 1U});
  plain.finish();
  EXPECT_THAT(evidenceOf(plain), ElementsAre());
}

TEST(Evidence, IsNotGatheredAtAnyPriceAndWithoutItTheProgramStops) {
  if (deviceInfo().correctsMemoryErrors) GTEST_SKIP() << "ECC is evidence that costs nothing";
  Session session({.fault = "kernel=scale,launch=2"});
  Work work(session);
  // A launch reads a small part of it, just after another has written it.
  const Buffer huge = session.createBuffer(size_t{4} << 20 | 1024 * work.items);
  work.launch("scale", {work.in, huge});
  work.launch("scale", {huge, work.out});
  EXPECT_THAT([&] { session.finish(); },
              ThrowsMessage<FaultDetected>(HasSubstr("nothing shows that")));
}

std::vector<Trial> campaignOn(FaultModel model, const Options& options, uint64_t trials) {
  Campaign campaign(model, options);
  Work work(campaign.session());
  return campaign.run({trials, 3}, [&] {
    work.launch("scale", {work.in, work.out});
    work.launch("scale", {work.out, work.in});
    work.read(work.in);
  });
}

TEST(Evidence, KeepsEveryCampaignFromRecoveringAWrongResult) {
  for (const FaultModel model :
       {FaultModel::Transient, FaultModel::Permanent, FaultModel::Memory}) {
    const std::vector<Trial> trials = campaignOn(model, {}, deviceInfo().units < 16 ? 120 : 600);
    EXPECT_EQ(std::ranges::count_if(trials, &Trial::isRecoveredYetWrong), 0);
    EXPECT_THAT(trials,
                Contains(Field(&Trial::outcome, AnyOf(Outcome::Detected, Outcome::Recovered))));
  }
}

// On this data a store to any other address leaves the buffer as it was.
TEST(Evidence, OfAStrayStoreIsNotTakenForARace) {
  Campaign campaign(FaultModel::Transient, {});
  Work work(campaign.session());
  // A CPU takes fingerprints only of a large buffer.
  const Words ones(deviceInfo().isCpu ? size_t{1} << 19 : work.items, UINT32_MAX);
  const Buffer values = campaign.session().createBuffer(ones.size() * sizeof(uint32_t));
  std::vector<std::string> alarms;
  campaign.run({120, 3}, [&] {
    try {
      campaign.session().write(values, std::as_bytes(std::span(ones)));
      work.launch("make_odd", {values});
      work.read(values);
    } catch (const FaultDetected& fault) {
      alarms.emplace_back(fault.what());
      throw;
    }
  });
  EXPECT_THAT(alarms, Contains(HasSubstr("different addresses")));
}

TEST(Evidence, CoversAnUnusedArgumentWhereNoAddressesAreCompared) {
  if (deviceInfo().language == Language::Ptx) GTEST_SKIP() << "an unused parameter is no buffer";
  Options options{.scheme = Scheme::Twice, .fault = "kernel=scale_beside"};
  options.rules = {{"scale", Scheme::None}};
  Session session(options);
  Work work(session);
  // It is too large for a baseline, since a kernel has just written it, and it has no mirror.
  const Buffer huge = session.createBuffer(size_t{4} << 20);
  work.launch("scale", {work.in, huge});
  work.launch("scale_beside", {work.in, work.out, huge});
  EXPECT_THAT([&] { session.finish(); },
              ThrowsMessage<FaultDetected>(HasSubstr("nothing shows that unused")));
}

TEST(Evidence, NeedNotCoverAnUnusedArgumentWhereAddressesAgree) {
  Session session({.fault = "kernel=scale_beside"});
  Work work(session);
  const Buffer huge = session.createBuffer(size_t{4} << 20);
  work.launch("scale", {work.in, huge});
  work.launch("scale_beside", {work.in, work.out, huge});
  EXPECT_EQ(work.read(work.out), work.after(1));
  EXPECT_THAT(evidenceOf(session), ElementsAre("baseline"));
}

}  // namespace
}  // namespace twofold::test
