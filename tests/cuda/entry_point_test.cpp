// No call of the driver may pass unnoticed. The lists are compared with the installed headers, or
// with those in the folder that CUDA_HEADERS names, and the unusual ways in are tried.
#include <regex>
#include <set>

#include "intercept/cuda/hooked_functions.h"
#include "intercept/cuda/unhooked_functions.h"
#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using cuda::isHarmless;
using cuda::SymbolName;

struct Hook {
  std::string symbol;
  std::string name;
  int version;
  /// Empty unless this is the twin for per-thread default streams.
  std::string flavour;
};

#define PLAIN(symbol, name, version, parameters) {#symbol, #name, version, ""},
#define STREAM(symbol, name, version, parameters, suffix) \
  {#symbol, #name, version, ""}, {#symbol #suffix, #name, version, #suffix},
const std::vector<Hook> kHooks{TWOFOLD_PLAIN_CUDA_HOOKS(PLAIN) TWOFOLD_STREAM_CUDA_HOOKS(STREAM)};

bool isUnfollowed(std::string_view symbol) {
  return std::ranges::count(cuda::kUnfollowedFunctions, SymbolName(symbol).withoutFlavour) != 0;
}

/// The groups of each match in the driver's headers.
std::vector<Strings> matchesInHeaders(const std::string& pattern) {
  const std::regex expression(pattern);
  const std::regex header("cuda(EGL|GL|Profiler|VDPAU)?(Typedefs)?\\.h");
  std::vector<Strings> matches;
  for (const auto& file : std::filesystem::directory_iterator(
           environmentValue("CUDA_HEADERS").value_or(INSTALLED_HEADERS))) {
    if (!std::regex_match(file.path().filename().string(), header)) continue;
    for (const std::string& line : split(readFile(file.path()), "\n")) {
      std::smatch match;
      if (line.find("CUDA") != std::string::npos && std::regex_search(line, match, expression))
        matches.emplace_back(match.begin() + 1, match.end());
    }
  }
  return matches;
}

TEST(Lists, ClassifyEverySymbolOfTheHeadersOnce) {
  std::set<std::string> symbols;
  for (const Strings& match : matchesInHeaders(R"(CUDAAPI\s+(cu[A-Z]\w+)\s*\()"))
    symbols.insert(match[0]);
  for (const Strings& match : matchesInHeaders(R"(define\s+cu\w+\s+__CUDA_API_PT(DS|SZ)\((\w+)\))"))
    symbols.insert({match[1], match[1] + (match[0] == "DS" ? "_ptds" : "_ptsz")});
  ASSERT_GT(symbols.size(), 600U);
  for (const std::string& symbol : symbols) {
    const auto hooks = std::ranges::count(kHooks, symbol, &Hook::symbol);
    EXPECT_EQ(hooks + isHarmless(symbol) + isUnfollowed(symbol), 1) << symbol;
  }
}

// Only the types name the versions, and the symbols to which cuda.h renames a function.
TEST(Lists, ClassifyEveryVersionThatCanBeAskedFor) {
  const std::vector<Strings> types = matchesInHeaders(R"(\*\s*PFN_(cu\w+)_v(\d{4,})(_pt\w\w)?\))");
  ASSERT_GT(types.size(), 600U);
  for (const Strings& type : types) {
    const std::string& name = type[0];
    const int version = std::stoi(type[1]);
    // A twin has the version of its function, or the first that had such twins.
    const auto serves = [&](const Hook& hook) {
      return hook.name == name && hook.flavour.empty() == type[2].empty() &&
             version == (hook.flavour.empty() ? hook.version : std::max(hook.version, 7000));
    };
    const auto isEarlier = [&](const Hook& hook) {
      return hook.name == name && hook.version < version;
    };
    EXPECT_TRUE(std::ranges::any_of(kHooks, serves) ||
                (isHarmless(name) && version <= cuda::kAuditedVersion) ||
                (isUnfollowed(name) && std::ranges::none_of(kHooks, isEarlier)))
        << name << type[2] << " of version " << version;
  }
}

TEST(Lists, TakeNoLaterVersionOrLongerNameForHarmless) {
  EXPECT_TRUE(isHarmless("cuCtxCreate_v2"));
  EXPECT_TRUE(isHarmless("cuStreamGetFlags_ptsz"));
  for (const char* symbol :
       {"cuCtxCreate_v9", "cuCtxCreate_v10", "cuInit_v2", "cuInitAll", "cuCtx"})
    EXPECT_FALSE(isHarmless(symbol)) << symbol;
}

ProtectedRun runClient(const Strings& options, const Strings& arguments) {
  return runProtected(options, Strings{installedFile("tests/cuda_client")} + arguments,
                      {{"FAKE_CUDA_PTXAS", std::nullopt},
                       {"FAKE_CUDA_VERSION", "99000"},
                       {"FAKE_CUDA_BACKGROUND", "spinUntilSet"}});
}

struct Call {
  std::string way;
  /// What is listed beside the two launches around the call.
  std::vector<testing::Matcher<ListedKernel>> listed;
};

void PrintTo(const Call& call, std::ostream* out) { *out << call.way; }

Call unseen(const std::string& way, const std::string& function) {
  return {way, {listed(function, 1, "does not follow this function")}};
}

class EntryPoint : public testing::TestWithParam<Call> {};

// A mirror that was wrongly kept would raise an alarm in the second launch.
TEST_P(EntryPoint, KeepsMirrorsRightAndIsAccountedFor) {
  const ProtectedRun result = runClient({}, {"CallBetweenLaunches", GetParam().way});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.faults, testing::IsEmpty());
  EXPECT_EQ(result.verdict, GetParam().listed.empty() ? "checked" : "partly_checked");
  std::vector expected = GetParam().listed;
  expected.push_back(listed("advance", 2));
  EXPECT_THAT(result.kernels, testing::UnorderedElementsAreArray(expected));
}

TEST_P(EntryPoint, DoesNotReturnAfterAFault) {
  const ProtectedRun result =
      runClient({"--fault", "kernel=advance,launch=1", "--on-mismatch", "stop"},
                {"CallBetweenLaunches", GetParam().way});
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.output, "");
}

INSTANTIATE_TEST_SUITE_P(
    Ways, EntryPoint,
    testing::Values(Call{"Launch", {listed("advance", 1, "use cuLaunchKernel")}},
                    Call{"LaunchGrid", {listed("advance", 1, "use cuLaunchKernel")}},
                    Call{"LaunchGridAsync", {listed("advance", 1, "use cuLaunchKernel")}},
                    Call{"MultiDevice",
                         {listed("advance", 2), listed("advance", 1, "cooperative"),
                          listed("advance", 1, "cooperative")}},
                    Call{"CopyWithAttributes"}, Call{"KnownVersionFromALaterDriver"},
                    Call{"ContextEvent"}, Call{"GreenContextEvent"}, Call{"LaterHostFunction"},
                    unseen("UnknownBySymbol", "cuFutureCopy"),
                    unseen("UnknownByProcAddress", "cuFutureCopy"),
                    unseen("UnknownLinked", "cuFutureCopy"),
                    unseen("UnknownInPlugin", "cuFutureCopy"),
                    unseen("LaterHookedBySymbol", "cuMemcpyDtoD_v9"),
                    unseen("LaterHookedByProcAddress", "cuMemcpyDtoD"),
                    unseen("LaterHarmlessBySymbol", "cuMemPrefetchAsync_v9"),
                    unseen("LaterHarmlessByProcAddress", "cuMemPrefetchAsync")),
    testing::PrintToStringParamName());

TEST(UnknownFunction, IsNoWorkUntilItIsCalled) {
  EXPECT_EQ(runClient({}, {"CallBetweenLaunches", "OnlyLookedUp"}).verdict, "checked");
}

TEST(GraphInSteps, KeepsItsUserObjectsUntilItHasEnded) {
  const ProtectedRun result = runClient({}, {"UserObjectOutlivesLaunch"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, testing::Contains(listed("advance", 1)));
}

}  // namespace
}  // namespace twofold::test
