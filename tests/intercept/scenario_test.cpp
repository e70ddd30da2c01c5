// Every scenario of the client, under every scheme and through every way into the program.
#include "intercept/protected_run.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

struct Launches {
  std::string kernel;
  uint64_t count = 0;
  /// A part of the reason why they are unprotected, under any scheme and under `twice` alone.
  std::string reason;
  std::string reasonUnderTwice;
};

struct Scenario {
  std::string name;
  std::vector<Launches> launches;
  /// It prints what depends on the driver, so an unprotected run says what is right.
  bool askDriver = false;
  std::string output;
};

const std::vector<Scenario> kScenarios{
    {"InPlace", {{"advance", 3}}},
    {"DimensionsAndOffsets", {{"locate", 3}}},
    {"NullLocalSize", {{"locate", 1}, {"describeGroups", 1}}, true},
    {"BoundsCheck", {{"advanceFirst", 1}}},
    {"Task", {{"advance", 1}}},
    {"LocalMemoryAndStruct", {{"reverseGroups", 1}}},
    {"NullBuffer", {{"add", 2}}},
    {"UnusedAtomicResult", {{"histogram", 2}}},
    {"UsedAtomicResult", {{"advance", 2}, {"drawTickets", 1, "depends on the result of atomic"}}},
    {"Printf", {{"greet", 1, "", "would print twice"}}, false, "item 70 holds 41\n"},
    {"InvalidCalls", {{"advance", 2}}, true},
    {"SubBuffers", {{"advance", 6}, {"add", 1}}},
    {"BufferPassedTwice", {{"add", 2}}},
    {"OverwrittenByKernel", {{"advance", 2}, {"add", 1}}},
    {"MapAndUnmap", {{"advance", 3}}},
    {"HostPointers", {{"advance", 6}}},
    {"AccessFlags", {{"add", 1}}},
    {"WritesCopiesAndFills", {{"advance", 5}}},
    {"Rectangles", {{"advance", 3}}},
    {"Images", {{"advance", 2}, {"readImage", 1}, {"writeImage", 1, "", "writes to an image"}}},
    {"SeveralQueues", {{"advance", 7}}},
    {"OutOfOrderQueue", {{"advance", 8}, {"add", 1}}},
    {"Events", {{"advance", 2}}},
    {"Profiling", {{"advance", 2}}},
    {"UserEvent", {{"advance", 4}}},
    {"LaunchBesideOpenUserEvent", {{"advance", 2}}},
    {"FailedUserEvent", {{"advance", 2}, {"advance", 2, "cancelled"}}},
    {"Callback", {{"advance", 1}}},
    {"CallbackThatEnqueues", {{"advance", 2}}},
    {"Threads", {{"advance", 40}}},
    {"SeveralContexts", {{"advance", 2}}},
    {"DeviceMacros", {{"macros", 1}}, true},
    {"RebuiltProgram", {{"addAmount", 2}}},
    {"LinkedProgram", {{"advance", 2}, {"linked", 1}}},
    {"LinkedWithOtherOptions", {{"advance", 1, "linked with other options"}}},
    {"CommandBuffer", {{"advance", 2}, {"(command buffer)", 1, "from a command buffer"}}},
    {"DestructorCallback", {{"advance", 2}}},
    {"EarlyRelease", {{"advance", 1}}},
    {"ProgramRegainedFromKernel", {{"advance", 1}}}};

struct Setting {
  std::string name;
  std::string scheme = "diverse";
  std::string placement = "auto";
  /// Taken out of the program's environment.
  std::string without;
  std::string program = "tests/opencl_client";
  std::string guard = "off";

  Strings command(const std::string& scenario) const {
    const Strings prefix = without.empty() ? Strings{} : test::without(without);
    return prefix + Strings{installedFile(program), scenario};
  }
};

const std::vector<Setting> kSettings{
    {"Diverse"},
    {"DiverseFull", "diverse-full"},
    {"Twice", "twice"},
    {"RmtIntraLds", "intra-lds"},
    {"RmtIntraPermute", "intra-permute"},
    {"RmtInter", "inter"},
    {"RmtInterFp", "inter-fp"},
    {.name = "Guarded", .guard = "auto"},
    {"SelfPlaced", "diverse", "self"},
    {.name = "LayerAlone", .without = "LD_PRELOAD"},
    {.name = "PreloadAlone", .without = "OPENCL_LAYERS"},
    {.name = "Dlopen", .without = "OPENCL_LAYERS", .program = "tests/opencl_client_dlopen"}};

void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }
void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

class Program : public testing::TestWithParam<std::tuple<Setting, Scenario>> {
 protected:
  void SetUp() override {
    const Setting& setting = std::get<Setting>(GetParam());
    if (setting.without != "LD_PRELOAD") return;
    static const ProtectedRun probe = runProtected({}, setting.command("RequireLayers"));
    if (probe.status == kSkipped) GTEST_SKIP() << probe.output;
  }
};

TEST_P(Program, GetsItsResultsAndEveryLaunchIsAccountedFor) {
  const auto& [setting, scenario] = GetParam();
  const ProtectedRun result =
      runProtected({"--scheme", setting.scheme, "--placement", setting.placement, "--guard",
                    setting.guard, "--allow-unchecked"},
                   setting.command(scenario.name));
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, scenario.askDriver ? run({.command = client({scenario.name})}).output
                                              : scenario.output);

  const bool twice = setting.scheme == "twice";
  std::vector<testing::Matcher<ListedKernel>> expected;
  for (const Launches& launches : scenario.launches) {
    const std::string reason = launches.reason + (twice ? launches.reasonUnderTwice : "");
    expected.push_back(listed(launches.kernel, launches.count, reason));
  }
  EXPECT_THAT(result.kernels, testing::UnorderedElementsAreArray(expected));
  for (const ListedKernel& kernel : result.kernels) {
    if (kernel.scheme != setting.scheme) {
      EXPECT_THAT(result.notes,
                  testing::Contains(testing::StartsWith("kernel " + kernel.name + " falls back")));
      EXPECT_EQ(kernel.scheme, "diverse");
    }
    if (kernel.reason.empty() && kernel.scheme.starts_with("diverse")) {
      EXPECT_THAT(kernel.units, areDisjoint()) << kernel.name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Program,
                         testing::Combine(testing::ValuesIn(kSettings),
                                          testing::ValuesIn(kScenarios)),
                         [](const auto& test) {
                           return std::get<Scenario>(test.param).name + "_" +
                                  std::get<Setting>(test.param).name;
                         });

}  // namespace
}  // namespace twofold::test
