// Small seeded campaigns through the library. The fake CUDA driver turns a stray access or a
// deadlock into an error, which ends a campaign; so there they also show that the guards hold.
#include <twofold/campaign.h>

#include "faults/work.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Results {
  size_t count(Outcome outcome) const {
    return std::ranges::count(trials, outcome, &Trial::outcome);
  }

  std::vector<std::string> sitesOf(Outcome outcome) const {
    std::vector<std::string> sites;
    for (const Trial& trial : trials) {
      if (trial.outcome == outcome) sites.push_back(trial.site);
    }
    return sites;
  }

  std::vector<Trial> trials;
};

Results run(FaultModel model, const Options& options, const std::string& kernel, TrialRange range,
            size_t groupsPerUnit = Work::kGroupsPerUnit) {
  Campaign campaign(model, options);
  Work work(campaign.session(), groupsPerUnit);
  const Results results{campaign.run(range, [&] {
    work.launch(kernel, {work.in, work.out});
    work.read(work.out);
  })};
  EXPECT_EQ(results.trials.size(), range.trials);
  for (const Trial& trial : results.trials)
    EXPECT_THAT(trial.description, testing::Not(HasSubstr("never fired")));
  return results;
}

constexpr size_t kManyWaves = 256;
const Options kNone{.scheme = Scheme::None};
const Options kFull{.scheme = Scheme::DiverseFull};

TEST(Campaign, TransientFaultsCorruptAnUnprotectedRunAndNoFullyDuplicatedOne) {
  const Results bare = run(FaultModel::Transient, kNone, "scale", {60, 1});
  EXPECT_EQ(bare.count(Outcome::NotActivated), 0);
  EXPECT_GE(bare.count(Outcome::SilentCorruption), 15);
  EXPECT_EQ(bare.count(Outcome::Detected) + bare.count(Outcome::Recovered), 0);

  const Results full = run(FaultModel::Transient, kFull, "scale", {80, 1});
  EXPECT_EQ(full.count(Outcome::SilentCorruption), 0);
  EXPECT_GE(full.count(Outcome::Recovered), 1);
  // The protection's own code is hit too.
  EXPECT_THAT(full.trials,
              testing::Contains(testing::Field(&Trial::site, HasSubstr("record check"))));
}

TEST(Campaign, ATrialIsTheSameAloneAsAmongOthers) {
  const Results all = run(FaultModel::Transient, kNone, "scale", {12, 7});
  const Results part = run(FaultModel::Transient, kNone, "scale", {4, 7, 8});
  const auto withoutUnit = [](const Trial& trial) {
    return trial.description.substr(0, trial.description.find(", on unit"));
  };
  for (const Trial& trial : part.trials) {
    EXPECT_EQ(withoutUnit(trial), withoutUnit(all.trials.at(trial.number)));
    EXPECT_EQ(trial.outcome, all.trials.at(trial.number).outcome);
  }
  const Results other = run(FaultModel::Transient, kNone, "scale", {1, 8});
  EXPECT_NE(withoutUnit(other.trials[0]), withoutUnit(all.trials[0]));
}

TEST(Campaign, PermanentFaultsEscapeOnlyWhereTheReplicasShareAUnit) {
  // In floats, because any other stuck bit mostly breaks the protocol too, and is then found.
  const Results same = run(FaultModel::Permanent, {.placement = Placement::Same}, "scale_floats",
                           {120, 1}, kManyWaves);
  EXPECT_GE(same.count(Outcome::SilentCorruption), 1);
  const Results full = run(FaultModel::Permanent, kFull, "scale_floats", {90, 1}, kManyWaves);
  EXPECT_EQ(full.count(Outcome::SilentCorruption), 0);
  EXPECT_GE(full.count(Outcome::Detected) + full.count(Outcome::Recovered), 1);
}

TEST(Campaign, AStuckBitOfStoredValuesIsSeenAlthoughTheShadowStoresNothing) {
  const Results results =
      run(FaultModel::Permanent, {.placement = Placement::Self}, "scale", {90, 1});
  EXPECT_THAT(results.sitesOf(Outcome::SilentCorruption),
              testing::Not(testing::Contains("stored value")));
  EXPECT_GE(std::ranges::count_if(results.trials,
                                  [](const Trial& trial) {
                                    return trial.site == "stored value" &&
                                           trial.outcome != Outcome::NotActivated;
                                  }),
            3);
}

TEST(Campaign, CommonCauseFaultsFireWithinTheirWindow) {
  const Results bare = run(FaultModel::CommonCause, kNone, "scale", {80, 1});
  EXPECT_GE(bare.count(Outcome::SilentCorruption), 1);
  EXPECT_GE(bare.count(Outcome::NotActivated), 1);
}

TEST(Campaign, MemoryFaultsHitEveryBufferAtEveryMoment) {
  // If all groups ran at once, a flip would come after the reads and before the writes.
  const Results bare = run(FaultModel::Memory, kNone, "scale", {60, 1}, kManyWaves);
  EXPECT_EQ(bare.count(Outcome::NotActivated), 0);
  EXPECT_THAT(
      bare.sitesOf(Outcome::SilentCorruption),
      testing::IsSupersetOf({"before the launch", "during the launch", "after the launch"}));
  std::set<std::string> buffers;
  for (const Trial& trial : bare.trials) buffers.insert(trial.buffer);
  EXPECT_EQ(buffers.size(), 2);
}

TEST(Campaign, ACheckpointOfCorruptDataIsNeverCalledARecovery) {
  Campaign campaign(FaultModel::Memory, {.scheme = Scheme::DiverseFull, .checkpoint = true});
  Work work(campaign.session());
  const Results results{campaign.run({40, 1}, [&] {
    for (int launch = 0; launch < 4; ++launch) work.launch("update", {work.in});
    work.read(work.in);
  })};
  EXPECT_GE(results.count(Outcome::Detected), 5);
  for (const Trial& trial : results.trials) {
    if (trial.outcome == Outcome::SilentCorruption)
      EXPECT_FALSE(trial.secondsToVerdict) << trial.description;
  }
}

TEST(Campaign, HangsAndWildAddressesAreStoppedInSoftware) {
  for (const auto& [model, options] :
       {std::pair(FaultModel::Transient, Options{.placement = Placement::Self}),
        std::pair(FaultModel::Permanent, kNone)}) {
    const Results results =
        run(model, options, "knots", {model == FaultModel::Permanent ? 150U : 40U, 1});
    EXPECT_GE(results.count(Outcome::Crash), 1);
    if (model == FaultModel::Permanent) EXPECT_GE(results.count(Outcome::Hang), 1);
  }
}

TEST(Campaign, SaysWhatIsWrongWithTheWork) {
  Campaign campaign(FaultModel::Transient, kNone);
  Work work(campaign.session());
  const auto refuses = [&](const std::function<void()>& body, const char* cause) {
    EXPECT_THAT([&] { campaign.run({1}, body); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  refuses([&] { work.read(work.in); }, "launches no kernel");
  refuses([&] { work.launch("scale", {work.in, work.out}); }, "reads nothing");
  refuses(
      [&] {
        ++work.counting[0];
        work.session->write(work.in, std::as_bytes(std::span(work.counting)));
        work.launch("scale", {work.in, work.out});
        work.read(work.out);
      },
      "varies");
  const Buffer tooSmall = work.session->createBuffer(16);
  refuses([&] { work.launch("scale", {work.in, tooSmall}); }, "outside its arguments");
}

}  // namespace
}  // namespace twofold::test
