// Breaks the checking itself. None of it may look like agreement.
#include <random>

#include "manifest/control_block.h"
#include "runtime/rig.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class CheckerTest : public RigTest {
 protected:
  // One clean launch comes first, so that what it left behind could be taken for the next one's.
  void SetUp() override {
    RigTest::SetUp();
    if (IsSkipped()) return;
    values = rig.buffer(counting(kItems));
    update();
    rig.stream->settle();
  }

  void update() { rig.launch("update", kItems, {values}); }

  void expectCheckerFailure(const std::string& cause) {
    EXPECT_THAT([&] { rig.read(values); }, ThrowsMessage<FaultDetected>(HasSubstr(cause)));
    ASSERT_EQ(rig.record().faults.size(), 1);
    EXPECT_EQ(rig.record().faults[0].kind, "checker");
    EXPECT_THROW(update(), FaultDetected);
  }

  void skipAll(const std::string& kernel) {
    rig.onLaunch = [kernel](ObservedLaunch& launch) {
      if (launch.kernel != kernel) launch.proceed();
    };
  }

  bool selfPlaced() const { return rig.placing() == Placing::SelfPlaced; }
  bool comparesBuffers() const {
    return GetParam().scheme != Scheme::Diverse || rig.protector->device().info().isCpu;
  }

  static constexpr size_t kItems = size_t{32} * 200;
  TestBuffer values;
};

TEST_P(CheckerTest, ASkippedLaunchIsCaught) {
  skipAll("update");
  update();
  expectCheckerFailure(selfPlaced() ? "never ran" : "did not run exactly once");
}

TEST_P(CheckerTest, ADuplicatedTicketIsCaught) {
  bool duplicated = false;
  rig.onLaunch = [&](ObservedLaunch& launch) {
    launch.proceed();
    if (launch.kernel != "update" || std::exchange(duplicated, true)) return;
    // Both replicas repeat the same chunks, so their results still agree.
    const auto again = [&] {
      launch.queue->zero(controlBlockOf(launch, 1), layout::kHalt, sizeof(uint32_t));
      launch.proceed();
    };
    const uint32_t tickets = rig.protector->checker().slotOffset(1) + layout::kTickets;
    for (int round = 0; round < 100 && selfPlaced(); ++round) {
      if (std::ranges::min(readWords(*launch.queue, controlBlockOf(launch, 1), tickets, 2)) > 0)
        break;
      again();
    }
    launch.queue->zero(controlBlockOf(launch, 1), tickets * sizeof(uint32_t), 2 * sizeof(uint32_t));
    again();
  };
  update();
  expectCheckerFailure("did not run exactly once");
}

TEST_P(CheckerTest, ASilentRecordCheckerIsCaught) {
  skipAll("check_records");
  update();
  EXPECT_THROW(rig.read(values), FaultDetected);
  EXPECT_EQ(rig.record().faults.size(), 1);
}

TEST_P(CheckerTest, ASilentBufferComparatorIsCaught) {
  if (!comparesBuffers()) GTEST_SKIP() << "this scheme compares fingerprints here";
  skipAll("compare_buffers");
  update();
  expectCheckerFailure("did not confirm");
}

TEST_P(CheckerTest, AComparatorThatAlwaysAgreesIsCaughtInTime) {
  rig.onLaunch = [](ObservedLaunch& launch) {
    if (launch.kernel == "compare_buffers") launch.arguments[0].at(4) = launch.arguments[0].at(3);
    launch.proceed();
  };
  // As if that many launches had passed; the next verdict is due for a self-test.
  ASSERT_TRUE(rig.protector->checker().isAlive(rig.stream->queue(), 4095));
  update();
  expectCheckerFailure("missed a planted mismatch");
}

// Launches that follow each other also show that its counters are set back.
TEST_P(CheckerTest, TheFormThatAvoidsQuarantinedUnitsDoesAllOfItsWork) {
  Checker& checker = rig.protector->checker();
  if (!checker.device().info().hasUnitIds()) GTEST_SKIP() << "no unit can be quarantined";
  ASSERT_EQ(checker.kernels().avoidQuarantine(), std::nullopt);
  ASSERT_EQ(rig.protector->summer().kernels().avoidQuarantine(), std::nullopt);
  EXPECT_TRUE(checker.isAlive(rig.stream->queue(), SIZE_MAX));
  // With many shares to refresh and to sum.
  const TestBuffer large = rig.buffer(counting(kSparseWords));
  for (int round = 0; round < 3; ++round) {
    rig.write(large, 0, counting(kSparseWords / 2));
    rig.launch("update", kSparseWords, {large});
    rig.stream->settle();
  }
  EXPECT_EQ(rig.record().protectedLaunches, 4);
}

TEST_P(CheckerTest, BothReplicasOnOneUnitAreNotCountedAsProtected) {
  rig.onLaunch = [&](ObservedLaunch& launch) {
    if (launch.kernel != "update") return launch.proceed();
    if (!selfPlaced()) {
      // Every record of the shadow names the primary's unit.
      launch.proceed();
      Memory& records = *std::get<std::shared_ptr<Memory>>(launch.arguments[0].at(2));
      writeWords(*launch.queue, records, size_t{200} * layout::kRecordWords,
                 readWords(*launch.queue, records, 0, size_t{200} * layout::kRecordWords));
      return;
    }
    // One unit takes the tickets of one side, then of the other.
    for (const uint32_t side : {0, 1}) {
      writeWords(*launch.queue, controlBlockOf(launch, 1), layout::kSideTable,
                 std::vector(layout::kMaxUnits, side));
      launch.queue->zero(controlBlockOf(launch, 1), layout::kHalt, sizeof(uint32_t));
      launch.proceed();
    }
  };
  // On a CPU the two rounds can by chance land on different cores.
  size_t launches = 0;
  for (; launches < 50 && rig.record().unprotectedLaunches == 0; ++launches) {
    update();
    rig.stream->settle();
  }
  const RunRecord record = rig.record();
  EXPECT_EQ(record.protectedLaunches, launches);
  EXPECT_EQ(record.unprotectedLaunches, 1);
  EXPECT_THAT(record.kernels.back().unprotectedReason.value_or(""),
              HasSubstr("not on disjoint units"));
}

INSTANTIATE_TEST_SUITE_P(DiverseSchemes, CheckerTest,
                         testing::Values(kSelfPlaced, kPartitioned, kFullSelfPlaced,
                                         kFullPartitioned));

class FingerprintTest : public RigTest {
 protected:
  // Only the shadow sees the corrupted words. Returns what the checker says.
  std::string verdictWith(const std::string& kernel,
                          const std::function<void(std::vector<uint32_t>&)>& corrupt) {
    rig.restartStream();
    rig.write(values, 0, counting(kItems));
    bool corrupted = false;
    rig.onLaunch = [&](ObservedLaunch& launch) {
      if (launch.kernel == kernel && !std::exchange(corrupted, true)) {
        std::vector<uint32_t> words = counting(kItems);
        corrupt(words);
        writeWords(*launch.queue, *values.region.allocation->mirrorOf(values.region.range), 0,
                   words);
      }
      launch.proceed();
    };
    rig.launch(kernel, kItems,
               kernel == "scatter" ? std::vector<LaunchArgument>{values, target}
                                   : std::vector<LaunchArgument>{values});
    try {
      rig.stream->settle();
      return "agreed";
    } catch (const FaultDetected& fault) {
      return fault.what();
    }
  }

  static constexpr size_t kItems = 64;
  TestBuffer values = rig.buffer(std::vector<uint32_t>(kSparseWords));
  TestBuffer target = rig.buffer(std::vector<uint32_t>(kSparseWords));
};

// A sum or an XOR of the values would miss each of these.
TEST_P(FingerprintTest, SeesPairedAndWarpWideFlipsAndSwaps) {
  EXPECT_EQ(verdictWith("update", [](auto&) {}), "agreed");
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose
  for (uint32_t bit = 0; bit < 32; ++bit) {
    const size_t lane = random() % 31;
    const auto pair = [&](auto& words) { words[lane] ^= 1U << bit, words[31] ^= 1U << bit; };
    const auto warp = [&](auto& words) {
      for (size_t index = 32; index < 64; ++index) words[index] ^= 1U << bit;
    };
    const auto swap = [&](auto& words) { std::swap(words[lane], words[31]); };
    EXPECT_THAT(verdictWith("update", pair), HasSubstr("group 0, replica 0 on unit"));
    EXPECT_THAT(verdictWith("update", warp), HasSubstr("group 1, replica 0 on unit"));
    EXPECT_THAT(verdictWith("update", swap), HasSubstr("wrote different values"));
  }
}

TEST_P(FingerprintTest, TellsAWrongAddressFromAWrongValue) {
  EXPECT_THAT(verdictWith("scatter", [](auto& words) { words[5] = 900; }),
              HasSubstr("wrote different addresses"));
}

INSTANTIATE_TEST_SUITE_P(BothPlacements, FingerprintTest,
                         testing::Values(withoutRecovery(kSelfPlaced),
                                         withoutRecovery(kPartitioned)));

}  // namespace
}  // namespace twofold
