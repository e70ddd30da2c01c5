// What takes several processes or several runs.
#include "intercept/protected_run.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

TEST(ChildProcesses, ShareOneRecord) {
  const ProtectedRun result = runProtected(
      {}, Strings{"sh", "-c", R"("$0" InPlace & "$0" BufferPassedTwice; wait; "$0" InPlace)"} +
              client({}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, UnorderedElementsAre(listed("advance", 6), listed("add", 2)));
}

TEST(VersionedLookUp, FindsTheHooksWithoutTheLayer) {
  const ProtectedRun result =
      runProtected({},
                   {installedFile("tests/spawner"), "syscall", "OPENCL_LAYERS",
                    installedFile("tests/opencl_client_dlopen"), "InPlace"},
                   {{"CLIENT_ASKS_FOR_VERSIONS", "1"}});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
}

TEST(CachedBinary, IsProtectedOnTheSecondRun) {
  const TemporaryDirectory directory;
  const Strings command = client({"CachedBinary", directory.path() / "binary"});
  for (const char* output : {"", "from the binary\n"}) {
    const ProtectedRun result = runProtected({}, command);
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(result.output, output);
    EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 1)));
  }
}

TEST(CachedBinary, IsListedIfItsSourceIsUnknown) {
  const TemporaryDirectory directory;
  const Strings command = client({"CachedBinary", directory.path() / "binary"});
  ASSERT_EQ(run({.command = command}).status, 0);
  const ProtectedRun result = runProtected({"--allow-unchecked"}, command,
                                           {{"TWOFOLD_CACHE_DIR", directory.path() / "cache"}});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 1, "came from a binary")));
}

TEST(IncludedFile, CountsAsItWasAtTheBuild) {
  const TemporaryDirectory directory;
  const ProtectedRun result = runProtected({}, client({"ChangingInclude", directory.path()}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, ElementsAre(listed("addAmount", 2)));
}

}  // namespace
}  // namespace twofold::test
