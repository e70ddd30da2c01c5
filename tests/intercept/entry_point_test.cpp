// No OpenCL call may pass unnoticed. The lists are compared with the installed headers, and a layer
// offers extensions that the device lacks.
#include <regex>
#include <set>

#include "device/opencl/functions.h"
#include "intercept/opencl/unhooked_functions.h"
#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::test {
namespace {

TEST(Lists, ClassifyEveryFunctionOfTheHeadersOnce) {
#define NAME(name, parameters) #name,
  const Strings hooked{TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(NAME)};
  // A declaration starts its line, and some extensions have only a type.
  const std::regex declaration(R"(^(cl[A-Z]\w+?)(_fn)?\s*\(|\*\s*(cl[A-Z]\w+)_fn\))");
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(INSTALLED_HEADERS)) {
    if (file.path().extension() != ".h") continue;
    for (const std::string& line : split(readFile(file.path()), "\n")) {
      std::smatch match;
      if (std::regex_search(line, match, declaration))
        names.insert(match[1].str() + match[3].str());
    }
  }
  ASSERT_GT(names.size(), 200U);
  for (const std::string& name : names) {
    const auto countIn = [&](const auto&... lists) {
      return (std::ranges::count(lists, name) + ...);
    };
    EXPECT_EQ(countIn(hooked, opencl::kWrappedExtensions, opencl::kMemoryCommands,
                      opencl::kHarmlessFunctions),
              1)
        << name;
  }
}

ProtectedRun runExtension(const Strings& options, const Strings& arguments) {
  return runProtected(options, client(Strings{"CallExtension"} + arguments),
                      {{"OPENCL_LAYERS", installedFile("tests/libextension-opencl-layer.so")}});
}

class Extension : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  static ProtectedRun runWith(const Strings& options) {
    return runExtension(options, {std::get<0>(GetParam()), std::get<1>(GetParam())});
  }
};

// A mirror that was wrongly kept would raise an alarm in the second launch.
TEST_P(Extension, KeepsMirrorsRightAndIsListedIfUnknown) {
  const std::string& name = std::get<0>(GetParam());
  const ProtectedRun result = runWith({});
  if (result.programStatus == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.faults, testing::IsEmpty());
  std::vector expected{listed("advance", 2)};
  if (name.ends_with("FUTURE"))
    expected.push_back(listed(name, 1, "does not follow this function"));
  EXPECT_THAT(result.kernels, testing::UnorderedElementsAreArray(expected));
}

TEST_P(Extension, DoesNotReturnAfterAFault) {
  const ProtectedRun result =
      runWith({"--fault", "kernel=advance,launch=1", "--on-mismatch", "stop"});
  if (result.programStatus == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.status, 86) << result.errors;
  EXPECT_EQ(result.output, "");
}

INSTANTIATE_TEST_SUITE_P(Ways, Extension,
                         testing::Combine(testing::Values("clEnqueueReleaseExternalMemObjectsKHR",
                                                          "clEnqueueClearFUTURE", "clClearFUTURE"),
                                          testing::Values("ForPlatform", "ForAnyPlatform")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + std::get<1>(test.param);
                         });

TEST(UnknownExtension, IsNoWorkUntilItIsCalled) {
  const ProtectedRun result = runExtension({}, {"clEnqueueClearFUTURE", "OnlyLookedUp"});
  if (result.programStatus == kSkipped) GTEST_SKIP() << result.output;
  EXPECT_EQ(result.verdict, "checked");
}

}  // namespace
}  // namespace twofold::test
