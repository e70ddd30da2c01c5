#include "support/state_lock.h"

#include <future>

#include <gtest/gtest.h>

namespace twofold {
namespace {

TEST(StateLock, IsGivenUpWhollyDuringAWaitAndTakenBack) {
  StateLock lock;
  const std::scoped_lock outer(lock);
  bool otherRan = false;
  {
    const std::scoped_lock inner(lock);
    std::thread other([&] {
      const std::scoped_lock held(lock);
      otherRan = true;
    });
    whileUnlocked([&] { other.join(); });
  }
  EXPECT_TRUE(otherRan);
}

TEST(StateLock, KeepsOthersOutOfATurnButNotOutOfTheState) {
  StateLock lock;
  Turn turn;
  std::vector<std::string> steps;
  std::thread other;
  {
    const std::scoped_lock held(lock);
    const Turn::Held mine(turn);
    other = std::thread([&] {
      const std::scoped_lock theirs(lock);
      steps.emplace_back("state");
      const Turn::Held next(turn);
      steps.emplace_back("turn");
    });
    awaitState([&] { return !steps.empty(); });
    steps.emplace_back("done");
  }
  other.join();
  EXPECT_EQ(steps, (std::vector<std::string>{"state", "done", "turn"}));
}

TEST(StateLock, NoticesAnActivityThatEndsWithoutIt) {
  StateLock lock;
  Activity activity;
  std::promise<void> waiting;
  std::thread other([&, running = std::optional<Activity::Scope>(activity)]() mutable {
    waiting.get_future().wait();
    running.reset();
  });
  const std::scoped_lock held(lock);
  EXPECT_FALSE(activity.isIdle());
  waiting.set_value();
  activity.awaitIdle();
  EXPECT_TRUE(activity.isIdle());
  other.join();
}

}  // namespace
}  // namespace twofold
