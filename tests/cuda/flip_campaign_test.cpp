// `twofold inject` on kernels whose PTX is withheld from Twofold. It runs on whichever driver the
// environment offers. Only the test that is kept to the fake driver lets a flip reach an index.
#include <iostream>
#include <thread>

#include <nlohmann/json.hpp>

#include "cuda/machine_code_fixture.h"

namespace twofold::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const Strings kChain{"Chain", "9"};
const Strings kMixed{"MixedRoutes", "3"};
const Strings kGraph{"BranchingGraph"};
const Strings kUnprotected{"--scheme", "none"};

class FlipCampaign : public MachineCodeFixture {
 protected:
  static SubprocessResult inject(const Strings& options, const Strings& scenario,
                                 const EnvironmentChanges& environment = {}) {
    const std::string jobs =
        std::to_string(std::clamp(std::thread::hardware_concurrency(), 2U, 8U));
    return runTwofold(Strings{"inject", "--allow-uncontained", "--seed", "5", "--jobs", jobs} +
                          options + Strings{"--"} + commandFor(scenario),
                      withMachineCode(environment), std::chrono::hours(1));
  }

  static json campaign(size_t trials, const Strings& options, const Strings& scenario,
                       const EnvironmentChanges& environment = {}) {
    const TemporaryDirectory directory;
    const std::string file = directory.path() / "campaign.json";
    const SubprocessResult result =
        inject(options + Strings{"--trials", std::to_string(trials), "--report", file}, scenario,
               environment);
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(runTwofold({"report", file}).status, 0);
    return json::parse(readFile(file));
  }

  static bool isFlip(const json& trial) {
    return trial.at("site").get<std::string>().starts_with("result of an unchanged");
  }

  // Gives how many there were.
  static size_t expectOfEachFlip(const json& record, const std::string& outcome) {
    size_t flips = 0;
    for (const json& trial : record.at("trials")) {
      if (!isFlip(trial)) continue;
      EXPECT_EQ(trial.at("outcome"), outcome) << trial;
      ++flips;
    }
    return flips;
  }

  // Without rewritten kernels, a seed gives both campaigns the same flips.
  static void expectHarmfulFlipsStopped(size_t trials, const Strings& scenario) {
    const json bare = campaign(trials, kUnprotected, scenario);
    const json checked = campaign(trials, {}, scenario);
    ASSERT_EQ(expectOfEachFlip(bare, "sdc"), trials);
    ASSERT_EQ(expectOfEachFlip(checked, "detected"), trials);
    for (size_t number = 0; number < trials; ++number) {
      EXPECT_THAT(checked.at("trials").at(number).at("description").get<std::string>(),
                  testing::StartsWith(bare.at("trials").at(number).at("description")));
    }
    EXPECT_EQ(checked.at("by_site").size(), 2U) << "both replicas get flips";
    EXPECT_EQ(checked.at("not_injected"), json::array());
    std::cout << scenario[0] << ", unprotected: " << bare.at("outcomes") << '\n'
              << scenario[0] << ", protected: " << checked.at("outcomes") << '\n';
  }
};

TEST_F(FlipCampaign, FlipsThatCorruptAChainAreStopped) { expectHarmfulFlipsStopped(8, kChain); }

TEST_F(FlipCampaign, FlipsInAGraphAreRecoveredFromACheckpoint) {
  const json record = campaign(6, {"--checkpoint"}, kGraph);
  EXPECT_EQ(expectOfEachFlip(record, "recovered"), 6U);
  EXPECT_EQ(record.at("injectable_launches"), 30);
}

TEST_F(FlipCampaign, BothRoutesOfAProgramGetFaults) {
  const json record = campaign(12, {}, kMixed);
  EXPECT_THAT(expectOfEachFlip(record, "detected"),
              testing::AllOf(testing::Gt(0U), testing::Lt(12U)));
  EXPECT_EQ(record.at("injectable_launches"), 7);
  EXPECT_EQ(record.at("not_injected"), json::array());
  EXPECT_GT(expectOfEachFlip(campaign(6, kUnprotected, kMixed), "sdc"), 0U);
}

TEST_F(FlipCampaign, APermanentFlipIsTracedToItsUnit) {
  const Strings permanent{"--model", "permanent"};
  const Strings once{"Chain", "1"};
  EXPECT_EQ(expectOfEachFlip(campaign(2, permanent + kUnprotected, once), "sdc"), 2U);
  const json record = campaign(2, permanent, once);
  EXPECT_EQ(expectOfEachFlip(record, "detected"), 2U);
  // Trials side by side would take the units that the search for the bad one needs.
  const std::string description = record.at("trials").at(0).at("description");
  const std::string unit = description.substr(0, description.find(','));
  EXPECT_THAT(inject(permanent + Strings{"--replay", "0"}, once).errors,
              HasSubstr(unit + " keeps erring"));
}

TEST_F(FlipCampaign, AReplayFlipsTheSameWord) {
  const auto wordIn = [](const SubprocessResult& result) {
    const size_t begin = result.errors.find("the flip hits the word at");
    return result.errors.substr(begin, result.errors.find('\n', begin) - begin);
  };
  const SubprocessResult bare = inject(kUnprotected + Strings{"--replay", "3"}, kChain);
  const SubprocessResult checked = inject({"--replay", "3"}, kChain);
  EXPECT_EQ(bare.output, "wrong\n");
  EXPECT_EQ(checked.output, "");
  ASSERT_THAT(bare.errors, HasSubstr("trial 3: sdc"));
  ASSERT_THAT(checked.errors, HasSubstr("trial 3: detected"));
  EXPECT_EQ(wordIn(bare), wordIn(checked));
  EXPECT_NE(wordIn(bare), wordIn(inject({"--replay", "4"}, kChain)));
}

TEST_F(FlipCampaign, OtherModelsSayThatTheyCannotReachSuchKernels) {
  for (const char* model : {"memory", "common-cause"}) {
    const SubprocessResult refused = inject({"--model", model}, kChain);
    EXPECT_EQ(refused.status, 125);
    EXPECT_THAT(refused.errors, HasSubstr("combine: it runs unchanged"));
  }
  const json record = campaign(1, {"--model", "memory"}, kMixed);
  EXPECT_EQ(record.at("injectable_launches"), 4);
  ASSERT_EQ(record.at("not_injected").size(), 1U);
  EXPECT_EQ(record.at("not_injected").at(0).at("name"), "combine");
}

TEST_F(FlipCampaign, TheRiskToTheGpuMustBeAccepted) {
  const SubprocessResult result =
      runTwofold(Strings{"inject", "--"} + commandFor(kChain), withMachineCode());
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("--allow-uncontained"));
}

TEST_F(FlipCampaign, EqualityDoesNotJudgeANondeterministicProgram) {
  const Strings scenario{"TurnsNondeterministic", "0"};
  const EnvironmentChanges shuffled{{"FAKE_CUDA_SHUFFLE", "1"}};
  const SubprocessResult refused = inject(kUnprotected, scenario, shuffled);
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.errors, HasSubstr("kernel scatterAdd: its results vary from run to run"));

  const json record = campaign(3, {"--check", "grep -q right"}, scenario, shuffled);
  EXPECT_EQ(expectOfEachFlip(record, "detected"), 3U);
  EXPECT_EQ(record.at("not_injected").at(0).at("reason_code"), "nondeterministic");
}

using FlipCampaignOnTheFakeDriver = FlipCampaign;

TEST_F(FlipCampaignOnTheFakeDriver, AnIllegalAccessAfterAFlipIsACrash) {
  // In the background its error comes after the launch has returned, as on a GPU.
  const json outcomes =
      campaign(24, {}, {"ComputedPlaces"}, {{"FAKE_CUDA_BACKGROUND", "scatter"}}).at("outcomes");
  EXPECT_GT(outcomes.at("crash"), 0);
  EXPECT_EQ(outcomes.at("crash").get<int>() + outcomes.at("detected").get<int>(), 24) << outcomes;
}

TEST_F(FlipCampaign, OfAThousandFlipsThatChangeTheResultNoneGetsThrough) {
  expectHarmfulFlipsStopped(1000, kChain);
}

}  // namespace
}  // namespace twofold::test
