#include "runtime/kernels/cache.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <twofold/error.h>

#include "own_cache.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class SmallCache : public testing::Test {
 protected:
  SmallCache() { setenv("TWOFOLD_CACHE_MIB", "1", 1); }
  ~SmallCache() override { unsetenv("TWOFOLD_CACHE_MIB"); }

  Cache open() {
    return Cache([this](const std::string& note) { notes.push_back(note); });
  }

  static std::string key(int number, const std::string& kind = "kernel") {
    return kind + "-" + digest({std::to_string(number)});
  }

  test::OwnCache own;
  fs::path folder = own.folder();
  std::vector<std::string> notes;
};

TEST_F(SmallCache, IsPrivate) {
  const Cache cache = open();
  cache.store(key(0), "code");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(folder / key(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(cache.load(key(0)), "code");
  fs::permissions(folder / key(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(cache.load(key(0)), std::nullopt);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("another user can write")));
}

TEST_F(SmallCache, DoesNotTakeOneEntryForAnother) {
  const Cache cache = open();
  cache.store(key(0), "code");
  fs::rename(folder / key(0), folder / key(1));
  EXPECT_EQ(cache.load(key(1)), std::nullopt);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("damaged")));
}

TEST_F(SmallCache, DropsWhatWasUsedLongestAgoAndNothingOfTheUsers) {
  const std::string code(20'000, 'x');
  const Cache cache = open();
  cache.store(key(0, "source"), code);
  replaceFile(folder / "kernel-notes.txt", code);
  for (int number = 0; number < 200; ++number) {
    cache.store(key(number), code);
    // The file system's clock is too coarse to order them.
    fs::last_write_time(folder / key(number),
                        fs::file_time_type::clock::now() - std::chrono::hours(200 - number));
    ASSERT_TRUE(cache.load(key(0)));
    uintmax_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(folder)) bytes += entry.file_size();
    ASSERT_LE(bytes - code.size(), 1U << 20);
  }
  EXPECT_FALSE(cache.load(key(1)));
  EXPECT_TRUE(cache.load(key(160)));
  EXPECT_TRUE(cache.load(key(0, "source")));
  EXPECT_TRUE(fs::exists(folder / "kernel-notes.txt"));
  EXPECT_FALSE(cache.store(key(200), std::string(1 << 20, 'x')));
}

TEST_F(SmallCache, DoesNotEndAProgramWhoseFilesAreLimitedInSize) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{4096, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const bool stored = open().store(key(0), std::string(8192, 'x'));
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_FALSE(stored);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("File too large")));
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(SmallCache, RefusesALimitThatIsNoNumber) {
  setenv("TWOFOLD_CACHE_MIB", "1GiB", 1);
  EXPECT_THROW(open(), UsageError);
}

}  // namespace
}  // namespace twofold
