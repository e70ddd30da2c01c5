// Every scenario of the CUDA client, under every scheme and through every way into the program. It
// runs on whichever driver the environment offers.
#include <set>

#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::HasSubstr;

struct Launches {
  std::string kernel;
  uint64_t count = 0;
  /// A part of the reason why they are unprotected.
  std::string reason;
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
    {"ManyLaunches", {{"locate", 300}}},
    {"Dimensions", {{"locate", 1}}},
    {"OneBlock", {{"locate", 1}}},
    {"PackedArguments", {{"advance", 1}}},
    {"LaunchEx", {{"advance", 3}}},
    {"Cluster", {{"advance", 2}, {"advance", 1}}},
    {"Cooperative", {{"advance", 2}, {"advance", 1}}},
    {"CooperativeAttribute", {{"advance", 2}, {"advance", 1}}},
    {"Arithmetic", {{"mixAll", 1}}},
    {"VectorsAndBytes", {{"rotateVectors", 1}, {"incrementBytes", 1}}},
    {"GenericPointers", {{"passThroughSpaces", 1}}},
    {"DynamicSharedMemory", {{"reverseBlocks", 3}}},
    {"EarlyReturn", {{"reverseFronts", 2}}},
    {"WarpOperations", {{"summariseWarps", 1}}},
    {"PrintfAndAssert", {{"greet", 1}}, false, "item 70 holds 41, or 41.0\n"},
    {"UnusedAtomicResult", {{"histogram", 2}}},
    {"FloatAtomics", {{"sumReciprocals", 1}, {"advance", 1}}},
    {"FloatAtomicsInPool", {{"sumReciprocals", 1}, {"advance", 2}}},
    {"UsedAtomicResult", {{"advance", 2}, {"drawTickets", 1, "asks where it runs"}}},
    {"LastBlock", {{"advance", 2}, {"sumInLastBlock", 2}}},
    {"LookBack", {{"lookBack", 1}, {"lookBack", 1, "half of the GPU does not hold them"}}},
    {"GridBarrier", {{"advance", 2}, {"reverseGrid", 1}}},
    {"Clock", {{"advance", 1}, {"timeItself", 1}}},
    {"InvalidCalls", {{"advance", 2}}, true},
    {"OverwrittenByKernel", {{"advance", 2}, {"add", 1}}},
    {"AliasedArguments", {{"add", 2}}},
    {"PointersInStruct", {{"advance", 2}, {"stepSpan", 1}}},
    {"PointersInMemory", {{"publish", 1}, {"advanceRows", 2}, {"advance", 2}}},
    {"InteriorPointers", {{"advance", 3}, {"advanceBefore", 1}}},
    {"Pool", {{"add", 6}, {"advance", 3}}},
    {"ReusedAddresses", {{"advance", 8}}},
    {"AsyncAllocation", {{"advance", 3}}},
    {"AddressQueries", {{"advance", 1}}},
    {"Variables", {{"accumulate", 3}}},
    {"PointersToVariables", {{"advance", 2}, {"advanceTotals", 1, "followed a pointer"}}},
    {"WritesCopiesAndFills", {{"advance", 12}}},
    {"PitchedMemory", {{"advance", 4}}},
    {"PinnedCopies", {{"advance", 2}}},
    {"MappedMemory", {{"advance", 2}}},
    {"MappedMemoryInParts", {{"advance", 3}}},
    {"LargeMappedMemory", {{"advance", 2, "far more mapped or managed memory"}}},
    {"Textures", {{"advance", 2}, {"fromTexture", 2}, {"fromTexture", 1, "over the same memory"}}},
    {"Surfaces",
     {{"toSurface", 1},
      {"betweenSurfaces", 1},
      {"betweenSurfaces", 1, "reads and writes one array"},
      {"fromSurface", 1}}},
    {"MappedMemoryBehindPointer", {{"advanceRows", 1, "followed a pointer"}}},
    {"ManagedMemory", {{"advance", 2}}},
    {"OwnMapping", {{"advance", 2}}},
    {"Fatbins", {{"advance", 3}}},
    {"OtherLoaders", {{"advance", 3}}},
    {"Library", {{"advance", 3}}},
    {"LibraryVariables", {{"accumulate", 2}}},
    {"ReloadedModule", {{"advance", 2}}},
    {"LinkedModules", {{"linked", 1}}},
    {"RareForms", {{"vectorRegisters", 1}, {"wideStores", 1}, {"stackMemory", 1}}},
    {"VariablesInFunction", {{"ownVariables", 3}}},
    {"CubinOnly", {{"advance", 2}, {"advance", 1}}},
    {"DamagedPtx", {{"advance", 1}}, true},
    {"SeveralStreams", {{"advance", 8}}},
    {"LegacyStream", {{"advance", 4}}},
    {"DestroyedStream", {{"advance", 3}}},
    {"Threads", {{"advance", 40}}},
    {"TimedEvents", {{"advance", 1}}},
    {"SeveralDevices", {{"advance", 2}, {"advance", 2}}},
    {"SeveralContexts", {{"advance", 8}}},
    {"ResetContext", {{"advance", 2}}},
    {"ExitWithoutWaiting", {{"advance", 1, "the process ended before"}}},
    {"CapturedGraph", {{"advance", 7}}},
    {"BuiltGraph", {{"advance", 5}}},
    {"UpdatedGraph", {{"advance", 3}}},
    {"DisabledNode", {{"advance", 3}}},
    {"DeviceLaunchGraph", {{"advance", 2}, {"advance", 1, "launches from the device"}}},
    {"OldInstantiation", {{"advance", 1}}},
    {"GraphAcrossDevices", {{"advance", 2}, {"advance", 2, "spans several devices"}}},
    {"GraphAcrossContexts", {{"advance", 2}, {"advance", 2, "spans several devices or contexts"}}},
    {"GraphWithHostNode", {{"advance", 5}}}};

/// In these, some launches of one kernel cannot be rewritten.
const std::set<std::string> kPartlyUnchanged{"Cluster", "Cooperative", "CooperativeAttribute",
                                             "OwnMapping", "CubinOnly"};

struct Setting {
  std::string name;
  std::string scheme = "diverse";
  std::string program = "tests/cuda_client_dlopen";
  EnvironmentChanges environment;
  std::string guard = "off";
};

// The way in does not change the PTX, so ptxas need not see it again.
const EnvironmentChanges::value_type kNoPtxas{"FAKE_CUDA_PTXAS", std::nullopt};
const EnvironmentChanges::value_type kProcAddress{"CLIENT_PROC_ADDRESS", "1"};
const EnvironmentChanges::value_type kPerThread{"CLIENT_PER_THREAD", "1"};

const std::vector<Setting> kSettings{
    {.name = "Diverse", .program = "tests/cuda_client"},
    {.name = "DiverseFull", .scheme = "diverse-full", .environment = {kProcAddress}},
    {.name = "IntraLds", .scheme = "intra-lds", .environment = {kNoPtxas}},
    {.name = "IntraPermute", .scheme = "intra-permute", .environment = {kNoPtxas}},
    {.name = "Inter", .scheme = "inter", .environment = {kNoPtxas}},
    {.name = "InterFp", .scheme = "inter-fp", .environment = {kNoPtxas}},
    {.name = "Guarded", .environment = {kNoPtxas}, .guard = "auto"},
    {.name = "Dlsym", .environment = {kNoPtxas}},
    {.name = "DlsymPerThread", .environment = {kNoPtxas, kPerThread}},
    {.name = "ProcAddressPerThread", .environment = {kNoPtxas, kProcAddress, kPerThread}}};

void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }
void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

/// Has the driver make a cubin, which also shows whether there is a driver.
class Driver : public testing::Test {
 protected:
  void SetUp() override {
    static const SubprocessResult probe =
        run({.command = {installedFile("tests/cuda_client_dlopen"), "WriteCubin", cubin()}});
    if (probe.status == kSkipped) GTEST_SKIP() << probe.output;
    ASSERT_EQ(probe.status, 0) << probe.errors;
  }

  static std::string cubin() {
    static const TemporaryDirectory kDirectory;
    return kDirectory.path() / "advance.cubin";
  }
};

std::string reasonUnder(const Setting& setting, const Launches& launches) {
  // A guarded launch waits for its verdict, and paired lanes need no mirror.
  const bool lapses =
      (setting.guard == "auto" && launches.reason == "the process ended before") ||
      (setting.scheme.starts_with("intra") &&
       (launches.reason == "followed a pointer" || launches.reason.starts_with("far more")));
  return lapses ? "" : launches.reason;
}

bool fallsBack(const Setting& setting, const ListedKernel& kernel) {
  if (!kernel.reason.empty() || setting.scheme.starts_with("diverse")) return false;
  const std::set<std::string> onlyDiverse{"toSurface", "betweenSurfaces", "sumInLastBlock",
                                          "lookBack",  "reverseGrid",     "timeItself"};
  if (onlyDiverse.contains(kernel.name)) return true;
  if (setting.scheme.starts_with("inter")) return kernel.name == "advanceRows";
  return setting.scheme.starts_with("intra") &&
         (kernel.name == "summariseWarps" || kernel.name == "passThroughSpaces");
}

class Program : public Driver, public testing::WithParamInterface<std::tuple<Setting, Scenario>> {};

TEST_P(Program, GetsItsResultsAndEveryLaunchIsAccountedFor) {
  const auto& [setting, scenario] = GetParam();
  const Strings command{installedFile(setting.program), scenario.name, cubin()};
  const ProtectedRun result =
      runProtected({"--scheme", setting.scheme, "--guard", setting.guard, "--allow-unchecked"},
                   command, setting.environment);
  if (result.status == kSkipped) GTEST_SKIP() << result.output;
  ASSERT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output,
            scenario.askDriver ? run({command, setting.environment}).output : scenario.output);

  std::vector<testing::Matcher<ListedKernel>> expected;
  expected.reserve(scenario.launches.size());
  for (const Launches& launches : scenario.launches) {
    expected.push_back(listed(launches.kernel, launches.count, reasonUnder(setting, launches)));
  }
  EXPECT_THAT(result.kernels, testing::UnorderedElementsAreArray(expected));
  EXPECT_EQ(std::ranges::count(result.kernels, "unchanged", &ListedKernel::route),
            kPartlyUnchanged.count(scenario.name));
  for (const ListedKernel& kernel : result.kernels) {
    const std::string rewritten = fallsBack(setting, kernel) ? "diverse" : setting.scheme;
    EXPECT_EQ(kernel.scheme, kernel.route == "unchanged" ? "diverse-full" : rewritten);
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

Strings cudaClient(const Strings& arguments) {
  return Strings{installedFile("tests/cuda_client")} + arguments;
}

void expectStopped(const ProtectedRun& result, const std::string& kernel, uint64_t launch) {
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.verdict, "fault");
  EXPECT_THAT(result.errors, HasSubstr("mismatch in kernel " + kernel));
  ASSERT_EQ(result.faults.size(), 1U);
  EXPECT_EQ(result.faults[0].kernel, kernel);
  EXPECT_EQ(result.faults[0].launch, launch);
}

class Observer : public Driver, public testing::WithParamInterface<const char*> {};

TEST_P(Observer, SeesACleanResult) {
  const ProtectedRun result = runProtected({}, cudaClient({"Observe", GetParam()}), {kNoPtxas});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, "started\nobserved\n");
  EXPECT_THAT(result.kernels, testing::Contains(listed("advance", 2)));
}

TEST_P(Observer, IsStoppedBeforeAFaultyOne) {
  const ProtectedRun result =
      runProtected({"--fault", "kernel=advance,launch=2,group=5", "--on-mismatch", "stop"},
                   cudaClient({"Observe", GetParam()}), {kNoPtxas});
  EXPECT_EQ(result.output, "started\n");
  ASSERT_NO_FATAL_FAILURE(expectStopped(result, "advance", 2));
  EXPECT_THAT(result.faults[0].groups, testing::ElementsAre(testing::Le(5U), testing::Ge(5U)));
  EXPECT_THAT(result.faults[0].units, areDisjoint());
}

INSTANTIATE_TEST_SUITE_P(Ways, Observer,
                         testing::Values("Copy", "UnifiedCopy", "PageableAsyncCopy",
                                         "PinnedAsyncCopy", "CopyOfACopy", "ContextSynchronize",
                                         "StreamSynchronize", "StreamQuery", "EventSynchronize",
                                         "EventQuery", "CopyOnAnotherStream", "HostFunction",
                                         "Callback", "UnprotectedKernel"),
                         [](const auto& test) { return test.param; });

struct Target {
  std::string scenario;
  std::string kernel;
  uint64_t launch = 1;
};

void PrintTo(const Target& target, std::ostream* out) { *out << target.kernel; }

class Fault : public Driver, public testing::WithParamInterface<Target> {};

TEST_P(Fault, IsDetectedInEitherReplicaUnderEachScheme) {
  const Target& target = GetParam();
  for (const std::string scheme : {"diverse", "diverse-full"}) {
    for (const char* replica : {"0", "1"}) {
      // A high bit, which no rounding hides.
      const std::string fault = "kernel=" + target.kernel + ",bit=29,replica=" + replica +
                                ",launch=" + std::to_string(target.launch);
      SCOPED_TRACE(testing::Message() << scheme << " " << fault);
      expectStopped(runProtected({"--scheme", scheme, "--fault", fault, "--on-mismatch", "stop"},
                                 cudaClient({target.scenario}), {kNoPtxas}),
                    target.kernel, target.launch);
    }
  }
}

// The client checks its own results.
TEST_P(Fault, IsRecoveredFromACheckpoint) {
  const Target& target = GetParam();
  const std::string fault =
      "kernel=" + target.kernel + ",bit=29,replica=0,launch=" + std::to_string(target.launch);
  const ProtectedRun result =
      runProtected({"--checkpoint", "--fault", fault}, cudaClient({target.scenario}), {kNoPtxas});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.verdict, "recovered");
}

TEST_P(Fault, IsRecoveredWithNoOption) {
  const Target& target = GetParam();
  const std::string fault =
      "kernel=" + target.kernel + ",bit=29,replica=0,launch=" + std::to_string(target.launch);
  const ProtectedRun result =
      runProtected({"--fault", fault}, cudaClient({target.scenario}), {kNoPtxas});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.verdict, "recovered");
}

TEST_F(Driver, AnUpdateInPlaceIsRecoveredOnAnyOfSeveralStreams) {
  for (const Strings& scenario : {Strings{"StreamsInTurn"}, {"StreamsInTurn", "pool"}}) {
    for (const std::string launch : {"3", "4", "5", "8"}) {
      const ProtectedRun result =
          runProtected({"--fault", "kernel=advance,replica=0,launch=" + launch},
                       cudaClient(scenario), {kNoPtxas});
      EXPECT_EQ(result.status, 0) << scenario.back() << " " << launch << result.errors;
      EXPECT_EQ(result.verdict, "recovered");
    }
  }
}

// Only the fake driver's SM is really bad. It would spoil the copies that refresh the mirrors.
TEST_F(Driver, TwofoldsOwnKernelsStayOffAQuarantinedSm) {
  const TemporaryDirectory directory;
  const Strings quarantine{"--quarantine", directory.path() / "bad.json"};
  ASSERT_EQ(runProtected(quarantine + Strings{"--fault", "unit=0,launch=all"},
                         cudaClient({"LaunchesOnEverySm"}), {kNoPtxas})
                .verdict,
            "recovered");
  for (const char* scheme : {"diverse", "diverse-full"}) {
    const ProtectedRun result =
        runProtected(quarantine + Strings{"--scheme", scheme}, cudaClient({"WritesCopiesAndFills"}),
                     {{"FAKE_CUDA_BAD_SM", "0"}});
    EXPECT_EQ(result.verdict, "checked") << result.errors;
    EXPECT_THAT(result.notes, testing::Not(testing::Contains(HasSubstr("cannot avoid"))));
  }
}

TEST_F(Driver, AFlipIsFoundInLaunchesOnTexturesSurfacesAndMappedMemory) {
  for (const auto& [scenario, kernel] : {std::pair("Textures", "fromTexture"),
                                         {"Surfaces", "toSurface"},
                                         {"MappedMemory", "advance"}}) {
    for (const std::string replica : {"0", "1"}) {
      expectStopped(runProtected({"--fault", "replica=" + replica + ",kernel=" + kernel,
                                  "--on-mismatch", "stop"},
                                 cudaClient({scenario}), {kNoPtxas}),
                    kernel, 1);
    }
  }
}

TEST_F(Driver, AProgramFinishesOnABadSmWhichIsNamed) {
  const ProtectedRun result = runProtected({"--checkpoint", "--fault", "unit=2,launch=all"},
                                           cudaClient({"LaunchesOnEverySm"}), {kNoPtxas});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("unit 2 gives the same wrong answer on every replay"));
  EXPECT_EQ(result.faults.size(), 1U);
}

class Frozen : public Driver {
 protected:
  ProtectedRun deploy(const Strings& options, const std::string& scenario) const {
    return runProtected(options + Strings{"--bundle", bundle}, cudaClient({scenario}), {kNoPtxas});
  }
  void freeze(const Strings& options, const std::string& scenario) const {
    const ProtectedRun result = deploy(options + Strings{"--freeze"}, scenario);
    EXPECT_EQ(result.status, 0) << result.errors;
  }

  TemporaryDirectory directory;
  std::string bundle = directory.path() / "bundle";
};

TEST_F(Frozen, HoldsWhatAQuarantineNeeds) {
  const Strings quarantine{"--quarantine", directory.path() / "bad.json"};
  runProtected(quarantine + Strings{"--checkpoint", "--fault", "unit=2,launch=all"},
               cudaClient({"LaunchesOnEverySm"}), {kNoPtxas});
  for (const Strings& options : {Strings{"--placement", "partition"}, {"--scheme", "intra-lds"}}) {
    std::filesystem::remove_all(bundle);
    freeze(options, "UsedAtomicResult");
    const ProtectedRun result = deploy(options + quarantine, "UsedAtomicResult");
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_THAT(result.notes, testing::Contains(HasSubstr("quarantined units")));
  }
}

TEST_F(Frozen, AGraphThatRunsUnchangedMustHaveItsFrozenKernels) {
  freeze({"--allow-unchecked"}, "WholeGraphAlone");
  EXPECT_EQ(deploy({"--allow-unchecked"}, "WholeGraphAlone").status, 0);
  const ProtectedRun result = deploy({"--scheme", "twice"}, "WholeGraphAlone");
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.kernels, testing::ElementsAre());
}

class Injection : public Driver, public testing::WithParamInterface<const char*> {};

// A fault that gets past the guards, and so makes the driver fail, ends the campaign with an error.
TEST_P(Injection, KeepsTheResultsWithoutAFaultAndContainsEachFault) {
  const SubprocessResult result =
      runTwofold(Strings{"inject", "--trials", "4", "--"} + cudaClient({GetParam()}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, testing::Not(HasSubstr("never fired")));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Injection,
                         testing::Values("VectorsAndBytes", "GenericPointers",
                                         "DynamicSharedMemory", "EarlyReturn", "PrintfAndAssert",
                                         "PointersInMemory", "InteriorPointers", "Variables"),
                         [](const auto& test) { return test.param; });

TEST_F(Driver, ACampaignNeedsACheckForResultsThatTheHostReadsInPlace) {
  for (const char* scenario : {"MappedMemory", "ManagedMemory"}) {
    if (run({cudaClient({scenario})}).status == kSkipped) continue;
    const SubprocessResult result = runTwofold(
        Strings{"inject", "--allow-uncontained", "--"} + cudaClient({scenario}), {kNoPtxas});
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.errors, HasSubstr("give --check"));
  }
}

TEST_F(Driver, ACampaignRefusesAKernelThatItCannotGuard) {
  const SubprocessResult result =
      runTwofold(Strings{"inject", "--"} + cudaClient({"UsedAtomicResult"}), {kNoPtxas});
  EXPECT_EQ(result.status, 125);
  EXPECT_THAT(result.errors, HasSubstr("kernel drawTickets cannot be contained"));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Fault,
                         testing::ValuesIn(std::vector<Target>{
                             {"ManyLaunches", "locate", 290},
                             {"OverwrittenByKernel", "add"},
                             {"VectorsAndBytes", "incrementBytes"},
                             {"EarlyReturn", "reverseFronts"},
                             {"UnusedAtomicResult", "histogram", 2},
                             {"FloatAtomics", "sumReciprocals"},
                             {"PointersInStruct", "stepSpan"},
                             {"PointersInMemory", "advanceRows", 2},
                             {"Variables", "accumulate", 2},
                             {"RareForms", "wideStores"},
                             {"LinkedModules", "linked"},
                             {"Pool", "add", 4},
                             {"Threads", "advance", 25},
                             {"CapturedGraph", "advance", 3}}),
                         [](const auto& test) { return test.param.scenario; });

}  // namespace
}  // namespace twofold::test
