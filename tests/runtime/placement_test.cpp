// Where replicas run, seen from inside the kernel and not through Twofold's own records.
#include <csignal>
#include <set>

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "manifest/control_block.h"
#include "runtime/rig.h"

namespace twofold {
namespace {

using testing::IsEmpty;

class BusyCore {
 public:
  explicit BusyCore(size_t core) : process_(fork()) {
    if (process_ != 0) return;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    alarm(120);
    for (;;) sched_getcpu();
  }
  BusyCore(const BusyCore&) = delete;
  BusyCore& operator=(const BusyCore&) = delete;
  ~BusyCore() {
    if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
  }

 private:
  pid_t process_;
};

class PlacementTest : public RigTest {
 protected:
  // The output has no region, so it gets no mirror, and both replicas write their half of it.
  std::vector<uint32_t> runValidationKernel(const std::string& kernel, size_t cells) {
    const TestBuffer replica = rig.buffer({0});
    Allocation& allocation = *replica.region.allocation;
    rig.protector->mirrors().create(allocation);
    writeWords(rig.stream->queue(), *allocation.mirrorOf(replica.region.range), 0, std::vector{1U});
    allocation.markFresh(replica.region.range);
    const std::shared_ptr<Memory> output = rig.buffer(std::vector<uint32_t>(2 * cells)).memory;
    const TestBuffer runs = rig.buffer({0});
    beforeLaunch();
    rig.launch(kernel, cells, {replica, {output}, runs});
    rig.stream->settle();
    return rig.peek(*output, 2 * cells);
  }

  void validate(int rounds) {
    std::array<std::set<uint32_t>, 2> units;
    for (int round = 0; round < rounds; ++round) {
      // One group, a prime number of them, and more than a device keeps resident.
      for (const size_t groups : {1, 97, 40009}) {
        const size_t cells = groups * 32;
        ASSERT_TRUE(runValidationKernel("count_cells", cells) ==
                    std::vector<uint32_t>(2 * cells, 1));
        const std::vector<uint32_t> map = runValidationKernel("map_units", cells);
        for (size_t cell = 0; cell < map.size(); cell += 31)
          units.at(cell / cells).insert(map[cell]);
      }
    }
    const Device& device = rig.protector->device();
    for (const uint32_t one : units[0]) {
      for (const uint32_t other : units[1])
        EXPECT_NE(device.clusterOf(one), device.clusterOf(other));
    }
    const RunRecord record = rig.record();
    EXPECT_EQ(record.protectedLaunches, 6 * rounds);
    EXPECT_EQ(record.unprotectedLaunches, 0);
    if (rig.placing() != Placing::SelfPlaced) return;
    for (size_t replica = 0; replica < 2; ++replica) {
      EXPECT_TRUE(
          std::ranges::includes(record.kernels.back().units.at(replica), units.at(replica)));
    }
  }

  std::function<void()> beforeLaunch = [] {};
};

TEST_P(PlacementTest, EachCellIsComputedOncePerReplicaOnDisjointUnits) { validate(1); }

TEST_P(PlacementTest, HoldsWhileAnotherProcessKeepsACoreBusy) {
  if (!rig.protector->device().info().isCpu) GTEST_SKIP() << "the device is not the CPU";
  const BusyCore busy(1);
  validate(5);
}

TEST_P(PlacementTest, HoldsWhileAnotherKernelCompetes) {
  Device& device = rig.protector->device();
  if (device.info().isCpu) GTEST_SKIP() << "on a CPU the competitor is a process";
  const auto hog = device
                       .build(R"(
      __kernel void hog(__global uint* out, uint rounds) {
        uint x = get_global_id(0);
        for (uint round = 0; round < rounds * (1 + get_group_id(0) % 4); ++round) x = x * x + 1;
        if (x == 12345) *out = x;
      })",
                              {})
                       ->kernel("hog");
  const auto queue = device.createQueue();
  const TestBuffer sink = rig.buffer({0});
  size_t turn = 0;
  // From a few units to all of them, for some milliseconds.
  beforeLaunch = [&] {
    const size_t groups = std::array{1, 3, 7, 8, 16}.at(turn++ % 5) * size_t{device.info().units};
    queue->launch(*hog, {sink.memory, byValue(100000U)},
                  {.global = {groups * 256, 1, 1}, .local = Extent{256, 1, 1}});
    device.createQueue()->waitFor(*queue);  // Makes the driver start it.
  };
  validate(10);
  queue->finish();
}

INSTANTIATE_TEST_SUITE_P(BothPlacements, PlacementTest,
                         testing::Values(withoutRecovery(kFullSelfPlaced),
                                         withoutRecovery(kFullPartitioned)));

class UnfinishedLaunchTest : public RigTest {
 protected:
  // As if other work held every unit of one side during the chosen launches of `update`.
  void starve(uint32_t side, std::set<int> launches) {
    rig.onLaunch = [this, side, starved = std::move(launches)](ObservedLaunch& launch) {
      if (launch.kernel != "update" || !starved.contains(updates++)) return launch.proceed();
      std::vector<uint32_t> sides = rig.protector->units().sides();
      std::ranges::replace(sides, side, uint32_t{layout::kSideExcluded});
      writeWords(*launch.queue, controlBlockOf(launch, 1), layout::kSideTable, sides);
      launch.proceed();
      writeWords(*launch.queue, controlBlockOf(launch, 1), layout::kSideTable,
                 rig.protector->units().sides());
    };
  }

  int updates = 0;
};

TEST_P(UnfinishedLaunchTest, IsFinishedBeforeTheLaunchesBehindItRun) {
  for (const uint32_t side : {0, 1}) {
    updates = 0;
    starve(side, {1, 6, 7, 9});
    const TestBuffer values = rig.buffer(std::vector<uint32_t>(kSparseWords));
    const TestBuffer snapshot = rig.buffer(std::vector<uint32_t>(kSparseWords));
    for (int launch = 0; launch < 6; ++launch) {
      rig.launch("update", 320, {values});
      if (launch == 2) rig.launch("copy", 320, {values, snapshot});
    }
    EXPECT_EQ(rig.read(values)[319], 364);
    EXPECT_EQ(rig.read(snapshot)[319], 13);
    EXPECT_GT(updates, 9);
  }
  EXPECT_EQ(rig.record().protectedLaunches, 14);
  EXPECT_THAT(rig.record().faults, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(SelfPlaced, UnfinishedLaunchTest,
                         testing::Values(kSelfPlaced, kFullSelfPlaced));

}  // namespace
}  // namespace twofold
