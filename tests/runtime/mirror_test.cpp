// A stale mirror is a false alarm; a needless refresh is a copy of the whole buffer.
#include <cstring>
#include <random>

#include "runtime/rig.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class MirrorTest : public RigTest {
 protected:
  MirrorTest() {
    rig.onLaunch = [this](ObservedLaunch& launch) {
      if (launch.kernel == "refresh_mirror") {
        uint64_t bytes = 0;
        std::memcpy(&bytes, std::get<std::string>(launch.arguments[0].at(4)).data(), sizeof bytes);
        refreshedBytes += bytes;
      }
      launch.proceed();
    };
  }

  uint64_t refreshedBytes = 0;
};

TEST_P(MirrorTest, SmallLaunchesAndWritesDoNotCopyALargeBufferAgain) {
  const TestBuffer pool = rig.buffer(std::vector<uint32_t>(kSparseWords));
  const TestBuffer input = rig.buffer(counting(64));
  rig.launch("copy", 64, {input, pool});
  rig.launch("update", 64, {pool});
  rig.stream->settle();
  refreshedBytes = 0;
  for (uint32_t round = 0; round < 10; ++round) {
    rig.launch("copy", 64, {input, pool});
    rig.write(pool, 4, {round});
    rig.launch("update", 64, {pool});
  }
  EXPECT_EQ(rig.read(pool)[4], 28);
  EXPECT_EQ(refreshedBytes, 10 * sizeof(uint32_t));
}

TEST_P(MirrorTest, RandomLaunchesAndWritesOverPartsOfOneBufferMatchAModel) {
  constexpr size_t kParts = 3;
  constexpr size_t kItems = 96;
  std::vector<uint32_t> model = counting(kParts * kSparseWords);
  const TestBuffer whole = rig.buffer(model);
  const auto part = [&](size_t index) {
    const ByteRange range{index * kSparseWords * sizeof(uint32_t), kSparseWords * sizeof(uint32_t)};
    return TestBuffer{whole.memory->view(range.offset, range.size),
                      {whole.region.allocation, range}};
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose
  for (int step = 0; step < 120; ++step) {
    const size_t from = random() % kParts;
    const size_t to = random() % kParts;
    const TestBuffer target = to == 0 && random() % 2 == 0 ? whole : part(to);
    const std::span cells(&model[to * kSparseWords], kItems);
    switch (random() % 3) {
      case 0:
        rig.launch("update", kItems, {target});
        for (uint32_t& cell : cells) cell = 3 * cell + 1;
        break;
      case 1:
        rig.launch("copy", kItems, {part(from), target});
        std::memmove(cells.data(), &model[from * kSparseWords], cells.size_bytes());
        break;
      default:
        const size_t cell = to * kSparseWords + random() % kItems;
        rig.write(whole, cell, {model[cell] = static_cast<uint32_t>(random())});
    }
  }
  EXPECT_TRUE(rig.read(whole) == model);
  EXPECT_EQ(rig.record().unprotectedLaunches, 0);
}

TEST_P(MirrorTest, AtomicsThatDependOnOrderRaiseNoAlarmInTheNextLaunch) {
  const TestBuffer values = rig.buffer(std::vector<uint32_t>(32));
  if (GetParam().scheme == Scheme::Twice) {
    EXPECT_THAT([&] { rig.launch("last_writer", 32, {values}); },
                ThrowsMessage<Unprotectable>(HasSubstr("depends on their order")));
    return;
  }
  for (int round = 0; round < 5; ++round) {
    rig.launch("update", 32, {values});
    rig.launch("last_writer", 32768, {values});
  }
  rig.launch("update", 32, {values});
  EXPECT_EQ(rig.read(values)[0] % 3, 1);
  EXPECT_EQ(rig.record().protectedLaunches, 11);
}

TEST_P(MirrorTest, GoesWithItsBuffer) {
  {
    const TestBuffer values = rig.buffer(counting(64));
    rig.launch("update", 64, {values});
    rig.stream->settle();
    // A launch that can be recovered in place also has a copy in a restore point.
    const size_t copies = GetParam().scheme == Scheme::Twice ? 1 : 2;
    EXPECT_EQ(rig.protector->run().mirrorBudget->used, copies * 64 * sizeof(uint32_t));
  }
  EXPECT_EQ(rig.protector->run().mirrorBudget->used, 0);
}

TEST_P(MirrorTest, MoreLaunchesThanSlotsAreAllChecked) {
  const TestBuffer values = rig.buffer(std::vector<uint32_t>(32));
  uint32_t expected = 0;
  for (int launch = 0; launch < 1100; ++launch, expected = 3 * expected + 1)
    rig.launch("update", 32, {values});
  EXPECT_EQ(rig.read(values)[31], expected);
  EXPECT_EQ(rig.record().protectedLaunches, 1100);
}

INSTANTIATE_TEST_SUITE_P(EveryScheme, MirrorTest,
                         testing::Values(kSelfPlaced, kPartitioned, kFullSelfPlaced,
                                         kFullPartitioned, kTwice));

TEST(Mirror, DiverseNeedsNoneForInputsAndPureOutputs) {
  Rig rig({});
  const TestBuffer output = rig.buffer(std::vector<uint32_t>(kSparseWords));
  rig.launch("copy", 64, {rig.buffer(counting(64)), output});
  EXPECT_EQ(rig.protector->run().mirrorBudget->used, 0);
  EXPECT_EQ(rig.read(output)[63], 63);
  EXPECT_EQ(rig.record().protectedLaunches, 1);
}

}  // namespace
}  // namespace twofold
