// Options::guardAll, on the device that TWOFOLD_DEVICE names. The scenarios in tests/intercept and
// tests/cuda show that no legitimate write raises an alarm.
#include <twofold/campaign.h>

#include "faults/work.h"

namespace twofold::test {
namespace {

using testing::ContainsRegex;

std::vector<Trial> flipBits(const Options& options, const char* kernel) {
  Campaign campaign(FaultModel::Memory, options);
  Work work(campaign.session());
  const bool inPlace = kernel == std::string("update");
  return campaign.run({45, 1}, [&] {
    for (int launch = 0; launch < 2; ++launch)
      work.launch(kernel, inPlace ? std::vector<Argument>{work.out}
                                  : std::vector<Argument>{work.in, work.out});
    work.read(work.out);
  });
}

std::set<std::string> silentIn(const std::vector<Trial>& trials) {
  std::set<std::string> places;
  for (const Trial& trial : trials) {
    if (trial.outcome != Outcome::SilentCorruption) continue;
    const bool input = trial.buffer.ends_with(": in") || trial.buffer.ends_with("parameter 0");
    places.insert((input ? "first, " : "second, ") + trial.site);
  }
  return places;
}

TEST(AutoGuard, ClosesTheGapOfSharedInputs) {
  EXPECT_THAT(silentIn(flipBits({}, "scale")), testing::Contains("first, before the launch"));
  for (const Scheme scheme : {Scheme::Diverse, Scheme::None}) {
    // What a kernel is writing has no baseline.
    EXPECT_THAT(silentIn(flipBits({.scheme = scheme, .guardAll = true}, "scale")),
                testing::IsSubsetOf({"second, during the launch"}));
  }
}

TEST(AutoGuard, AnUpdateInPlaceDoesNotHideEarlierDamage) {
  EXPECT_THAT(silentIn(flipBits({.scheme = Scheme::None, .guardAll = true}, "update")),
              testing::Each(testing::EndsWith("during the launch")));
}

TEST(AutoGuard, NamesTheArgumentAndTheWord) {
  Campaign campaign(FaultModel::Memory, {.scheme = Scheme::None, .guardAll = true});
  Work work(campaign.session());
  std::string alarm;
  const auto attempt = [&] {
    try {
      work.launch("scale", {work.in, work.out});
      work.read(work.out);
    } catch (const FaultDetected& fault) {
      alarm = fault.what();
      throw;
    }
    return std::vector<std::byte>(1);
  };
  const Trial trial = campaign.runForResult({1, 3}, attempt, {.buffer = work.in}).at(0);
  const std::string byte =
      std::to_string(std::stoul(trial.description.substr(trial.description.find("at byte ") + 8)));
  EXPECT_THAT(alarm, ContainsRegex(
                         R"(\((in|parameter 0) of kernel scale, launch 1\) is corrupt in bytes )" +
                         byte + "-"));
}

TEST(AutoGuard, ARecoveredLaunchRaisesNoFurtherAlarm) {
  Session session(
      {.fault = "kernel=update,launch=2,replica=0", .checkpoint = true, .guardAll = true});
  Work work(session);
  for (int launch = 0; launch < 3; ++launch) work.launch("update", {work.in});
  EXPECT_EQ(work.read(work.in), work.after(3));
  EXPECT_THAT(session.record().faults,
              testing::ElementsAre(testing::Field(&FaultRecord::recovered, true)));
}

}  // namespace
}  // namespace twofold::test
