// Seeded properties of the runtime's arithmetic, with no device.
#include <random>

#include <gmock/gmock.h>

#include "runtime/launch/chunking.h"
#include "runtime/units/sides.h"
#include "support/range_set.h"
#include "support/symbols.h"

namespace twofold {
namespace {

class Geometry : public testing::Test {
 protected:
  size_t below(size_t limit) { return random_() % limit; }

  static DeviceInfo gpu() {
    return {.units = 132,
            .residentItems = 2048,
            .maxGroupSize = 1024,
            .maxGroupExtent = {1024, 1024, 64}};
  }

 private:
  std::mt19937_64 random_{42};  // NOLINT(bugprone-random-generator-seed): repeatable on purpose
};

TEST_F(Geometry, ARangeSetAgreesWithABitmap) {
  constexpr size_t kBytes = 64;
  RangeSet set;
  std::vector<bool> model(kBytes);
  const auto anyRange = [&] {
    const size_t offset = below(kBytes);
    return ByteRange{offset, below(std::min<size_t>(kBytes - offset, 20) + 1)};
  };
  for (int step = 0; step < 3000; ++step) {
    const ByteRange range = anyRange();
    const bool add = below(2) == 0;
    add ? set.add(range) : set.remove(range);
    for (size_t byte = range.offset; byte < range.end(); ++byte) model[byte] = add;

    const ByteRange window = anyRange();
    std::vector<ByteRange> runs;
    for (size_t byte = window.offset; byte < window.end(); ++byte) {
      if (!model[byte]) continue;
      if (runs.empty() || runs.back().end() != byte) runs.push_back({byte, 0});
      ++runs.back().size;
    }
    ASSERT_EQ(set.within(window), runs) << "step " << step;
  }
}

TEST_F(Geometry, ChunksCoverEveryGroupOnceAndTheirRecordsStaySmall) {
  for (int round = 0; round < 2000; ++round) {
    const Extent groups{1 + below(size_t{1} << below(20)), 1 + below(40), 1 + below(4)};
    for (const Chunking& cut :
         {chunkForSelfPlacement(groups, 1 + below(1024), gpu()), chunkForGrid(groups)}) {
      ASSERT_GE(size_t{cut.chunks} * cut.groupsPerChunk, volume(groups));
      ASSERT_LT(size_t{cut.chunks - 1} * cut.groupsPerChunk, volume(groups));
      ASSERT_LE(cut.chunks, 16384);
    }
    ASSERT_GE(chunkForSelfPlacement(groups, 256, gpu()).residentGroups, gpu().units);
  }
}

TEST_F(Geometry, AChosenGroupSizeDividesTheGridAndFitsTheDevice) {
  for (int round = 0; round < 2000; ++round) {
    const Extent global{1 + below(5000), 1 + below(300), 1 + below(300)};
    const Extent size = chooseGroupSize(global, gpu());
    for (size_t dimension = 0; dimension < 3; ++dimension) {
      ASSERT_EQ(global.at(dimension) % size.at(dimension), 0);
      ASSERT_LE(size.at(dimension), gpu().maxGroupExtent.at(dimension));
    }
    ASSERT_LE(volume(size), gpu().maxGroupSize);
  }
  EXPECT_EQ(chooseGroupSize({1 << 20, 1, 1}, gpu()), (Extent{256, 1, 1}));
}

TEST(Sides, TakeWholeGpcsAndLeaveOtherUnitsOut) {
  const std::vector<uint32_t> sides = splitGpcs({{0, 1}, {2, 3, 4, 5}, {8, 9}});
  EXPECT_EQ(std::vector(sides.begin(), sides.begin() + 10),
            (std::vector<uint32_t>{1, 1, 0, 0, 0, 0, 2, 2, 1, 1}));
  EXPECT_TRUE(splitGpcs({{0, 1, 2, 3}}).empty());
}

TEST(KernelNames, LoseTheirMangling) {
  EXPECT_EQ(readableName("_Z5saxpyfPKfPf"), "saxpy");
  EXPECT_EQ(readableName("_ZN2ns5applyIfEEvPT_PFvS1_E"), "ns::apply<float>");
  EXPECT_EQ(readableName("_Znonsense"), "_Znonsense");
  EXPECT_EQ(readableName("plain"), "plain");
}

}  // namespace
}  // namespace twofold
