// Which sources a bundle takes for the ones that it holds.
#include "runtime/kernels/bundle.h"

#include <gmock/gmock.h>
#include <twofold/error.h>

#include "runtime/kernels/program_source.h"
#include "support/files.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;

class Bundled : public testing::Test {
 protected:
  Bundled() {
    fs::create_directories(root / "app/bin");
    fs::create_directories(root / "app/cl");
    replaceFile(root / "app/cl/outer.h", "#include \"inner.h\"\n");
    replaceFile(root / "app/cl/inner.h", "#define AMOUNT 1\n");
  }
  void TearDown() override { fs::current_path(start); }

  bool holds(const fs::path& place, const std::string& options, bool freeze = false) const {
    fs::current_path(root / place);
    try {
      Bundle(root / "bundle", freeze)
          .kernel({captureSource("#include \"outer.h\"\n", options)}, [&] { return compiled; });
      return true;
    } catch (const Unprotectable& error) {
      EXPECT_EQ(error.code(), ReasonCode::NotInBundle) << error.what();
      return false;
    }
  }

  TemporaryDirectory directory;
  fs::path root = fs::canonical(directory.path());
  fs::path start = fs::current_path();
  CompileResult compiled;
};

TEST_F(Bundled, FilesFoundByAnAbsolutePathNeedNoWorkingDirectory) {
  const std::string options = "-I " + (root / "app/cl").string();
  ASSERT_TRUE(holds("app", options, true));
  for (const char* place : {"/", "app/bin", "app/cl"}) EXPECT_TRUE(holds(place, options)) << place;
  replaceFile(root / "app/bin/outer.h", "// Found first.\n");
  EXPECT_FALSE(holds("app/bin", options));
}

TEST_F(Bundled, FilesFoundByARelativePathMayMoveButNotChange) {
  ASSERT_TRUE(holds("app/bin", "-I../cl", true));
  ASSERT_TRUE(holds("app/cl", "", true));
  fs::rename(root / "app", root / "moved");
  EXPECT_TRUE(holds("moved/bin", "-I../cl"));
  EXPECT_TRUE(holds("moved/cl", ""));
  replaceFile(root / "moved/cl/inner.h", "#define AMOUNT 2\n");
  EXPECT_FALSE(holds("moved/bin", "-I../cl"));
  EXPECT_FALSE(holds("moved/cl", ""));
}

TEST_F(Bundled, ARejectedSourceIsKeptButNotOneThatReadsUnknownFiles) {
  compiled.reproducible = false;
  EXPECT_FALSE(holds("app/cl", "", true));
  compiled.error = "use of undeclared identifier";
  EXPECT_TRUE(holds("app/cl", "", true));
  EXPECT_TRUE(holds("app/cl", ""));
}

}  // namespace
}  // namespace twofold
