// Freezing a program's kernels, and running from them alone.
#include "cli/refusal.h"
#include "support/files.h"
#include "support/installation.h"

namespace twofold::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Frozen : public testing::Test {
 protected:
  ProtectedRun freeze(const Strings& command, const Strings& options = {}) {
    ProtectedRun result = runProtected(options + Strings{"--bundle", bundle, "--freeze"}, command);
    EXPECT_EQ(result.status, 0) << result.errors;
    return result;
  }

  /// With no compiler and an empty cache.
  ProtectedRun deploy(const Strings& command, const Strings& options = {}) {
    return runProtected(options + Strings{"--bundle", bundle}, command,
                        {{"TWOFOLD_COMPILER", directory.path() / "missing"},
                         {"TWOFOLD_CACHE_DIR", directory.path() / "cache"}});
  }

  std::set<fs::path> filesEndingIn(const std::string& extension) const {
    std::set<fs::path> files;
    for (const auto& entry : fs::directory_iterator(bundle)) {
      if (entry.path().extension() == extension) files.insert(entry);
    }
    return files;
  }

  static void expectRefused(const ProtectedRun& result, const std::string& text) {
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.kernels, ElementsAre());
    EXPECT_THAT(result.stops, Contains(HasSubstr(text)));
  }

  TemporaryDirectory directory;
  fs::path bundle = directory.path() / "my kernels";
};

TEST_F(Frozen, RunsWithoutACompilerFromAnyPlace) {
  const ProtectedRun first = freeze(client({"InPlace"}));
  const fs::path moved = directory.path() / "moved";
  fs::rename(std::exchange(bundle, moved), moved);
  const ProtectedRun result = deploy(client({"InPlace"}), {"--require-all"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_EQ(result.output, first.output);
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
  EXPECT_EQ(
      run({{"sh", "-c", "cd \"$0\" && sha256sum --check --strict SHA256SUMS", bundle}}).status, 0);
}

TEST_F(Frozen, RefusesAnotherKernelOrSchemeBeforeItLaunches) {
  freeze(client({"InPlace"}));
  expectRefused(deploy({installedFile("bin/edge-pipeline")}), "refused: it is not in the bundle");
  expectRefused(deploy(client({"InPlace"}), {"--scheme", "intra-lds"}), "advance is refused");
  expectRefused(deploy(client({"InPlace"}), {"--scheme", "none"}), "not in the bundle");
  expectRefused(deploy(client({"InPlace"}), {"--mirror-limit", "1"}),
                "not let it run unprotected, and there is no memory for a mirror");
}

TEST_F(Frozen, ARefusalCountsAlthoughAScriptIgnoresIt) {
  freeze(client({"InPlace"}));
  const ProtectedRun result = deploy(Strings{"sh", "-c", R"("$0" InPlace; "$1"; true)"} +
                                     client({}) + Strings{installedFile("bin/edge-pipeline")});
  EXPECT_EQ(result.status, 125);
  EXPECT_EQ(result.programStatus, 0);
  EXPECT_EQ(result.verdict, "stopped");
  EXPECT_THAT(result.kernels, ElementsAre(listed("advance", 3)));
  EXPECT_THAT(result.stops, ElementsAre(HasSubstr("blur is refused")));
}

TEST_F(Frozen, AnEmptyLaunchNeedsNoPermissionAndGivesNone) {
  freeze(client({"InPlace"}));
  const ProtectedRun result = deploy(client({"EmptyGrid"}));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.kernels, Contains(listed("advance", 2)));
  freeze(client({"EmptyGrid"}));
  EXPECT_THAT(filesEndingIn(".unprotected"), ElementsAre());
}

TEST_F(Frozen, AKernelThatRanUnprotectedStillDoes) {
  freeze(client({"InPlace"}), {"--scheme", "none"});
  EXPECT_THAT(deploy(client({"InPlace"}), {"--scheme", "none"}).kernels,
              ElementsAre(listed("advance", 3, "none")));
  expectRefused(deploy(client({"InPlace"})), "it is not in the bundle");
}

TEST_F(Frozen, AKernelThatRunsUnchangedMustHaveItsFrozenSource) {
  const Strings none{"--scheme", "none"};
  freeze(client({"InPlace"}), none);
  // What is left is a bundle that knows the kernel's name alone.
  ASSERT_EQ(run({{"sed", "-i", "/[.]json$/d", bundle / "SHA256SUMS"}}).status, 0);
  expectRefused(deploy(client({"InPlace"}), none), "advance is refused: it is not in the bundle");
}

TEST_F(Frozen, HoldsWhatRecoveryNeeds) {
  const Strings fault{"--checkpoint", "--fault", "launch=2,bit=3"};
  freeze(client({"InPlace"}), {"--checkpoint"});
  const std::set<fs::path> clean = filesEndingIn(".json");
  freeze(client({"InPlace"}), fault);
  for (const fs::path& file : filesEndingIn(".json")) {
    if (!clean.contains(file)) EXPECT_THAT(readFile(file), HasSubstr("\"plantFault\":true"));
  }
  const ProtectedRun result = deploy(client({"InPlace"}), fault);
  EXPECT_EQ(result.verdict, "recovered") << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("group"));
}

TEST_F(Frozen, ProcessesFreezeSideBySide) {
  freeze(Strings{"sh", "-c", R"("$0" InPlace & "$0" InPlace & "$1" & wait)"} + client({}) +
         Strings{installedFile("bin/edge-pipeline")});
  EXPECT_EQ(deploy(client({"InPlace"}), {"--require-all"}).status, 0);
  EXPECT_EQ(deploy({installedFile("bin/edge-pipeline")}, {"--require-all"}).status, 0);
}

TEST_F(Frozen, RefusesADamagedBundleBeforeTheProgramStarts) {
  freeze(client({"InPlace"}));
  const Strings command{"run", "--bundle", bundle, "--", "echo", "ran"};
  const fs::path code = *filesEndingIn(".cl").begin();
  replaceFile(code, readFile(code) + " ");
  expectRefusal(runTwofold(command), 125, code.string() + " does not match its hash");
  fs::remove(code);
  expectRefusal(runTwofold(command), 125, code.string() + " cannot be read");
  replaceFile(bundle / "SHA256SUMS", "nonsense\n");
  expectRefusal(runTwofold(command), 125, "not a hash and a name");
}

TEST_F(Frozen, RefusesWrongOptionsAndFolders) {
  const auto runWith = [](const Strings& options) {
    return runTwofold(Strings{"run"} + options + Strings{"--", "echo", "ran"});
  };
  expectRefusal(runWith({"--freeze"}), 125, "--bundle");
  expectRefusal(runWith({"--bundle", bundle}), 125, "cannot read");
  expectRefusal(runWith({"--bundle", bundle, "--freeze", "--scheme", "auto"}), 125,
                "cannot be frozen");
  replaceFile(directory.path() / "format", "the user's own");
  expectRefusal(runWith({"--bundle", directory.path(), "--freeze"}), 125,
                "neither empty nor a bundle");
  EXPECT_EQ(readFile(directory.path() / "format"), "the user's own");
}

}  // namespace
}  // namespace twofold::test
