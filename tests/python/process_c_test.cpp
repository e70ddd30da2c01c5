// process_c.h from the linked library. The tests beside this one use the preloaded library's form.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <twofold/process_c.h>

#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold::test {
namespace {

TEST(LinkedProcessInterface, SaysOutsideTwofoldThatNothingIsChecked) {
  EXPECT_EQ(twofold_current_mode(), TWOFOLD_OUTSIDE);
  EXPECT_EQ(twofold_process_record(), nullptr);
  EXPECT_EQ(twofold_end_checked(twofold_begin_checked()), TWOFOLD_UNCHECKED);
  EXPECT_EQ(twofold_share(nullptr, 1), 0U);
}

// Asking the library's own handle passes the preloaded library's symbols by.
TEST(LinkedProcessInterface, DISABLED_UnderAWatch) {
  void* library = dlopen("libtwofold.so.0.2", RTLD_LAZY | RTLD_NOLOAD);
  ASSERT_NE(library, nullptr);
  EXPECT_EQ(reinterpret_cast<twofold_mode (*)()>(dlsym(library, "twofold_current_mode"))(),
            TWOFOLD_WATCH);
  const std::unique_ptr<char, void (*)(void*)> record(twofold_process_record(), std::free);
  EXPECT_THAT(record.get(), testing::HasSubstr(R"("kind": "watch")"));
}

TEST(LinkedProcessInterface, ReachesThePreloadedLibrary) {
  const SubprocessResult result =
      run({{installedFile("bin/twofold"), "watch", "--allow-unchecked", "--",
            installedFile("tests/process_c_test"), "--gtest_also_run_disabled_tests",
            "--gtest_filter=*UnderAWatch"}});
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  EXPECT_THAT(result.output, testing::HasSubstr("[  PASSED  ] 1 test"));
}

}  // namespace
}  // namespace twofold::test
