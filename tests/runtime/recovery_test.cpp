// Faults that two replicas of a second run cannot see.
#include "runtime/rig.h"

namespace twofold {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t kItems = 64;

class UnsafeRecovery : public RigTest {
 protected:
  // Runs `fault` around the first launch of the kernel.
  void atFirst(const std::string& kernel, const std::function<void(ObservedLaunch&)>& fault) {
    rig.onLaunch = [kernel, fault, done = false](ObservedLaunch& launch) mutable {
      launch.kernel == kernel && !std::exchange(done, true) ? fault(launch) : launch.proceed();
    };
  }

  void expectNotRecovered(const char* cause) {
    EXPECT_THAT([&] { rig.stream->settle(); }, ThrowsMessage<FaultDetected>(HasSubstr(cause)));
    EXPECT_FALSE(rig.record().faults.at(0).recovered);
  }

  static Memory& mirrorOf(const TestBuffer& buffer) {
    return *buffer.region.allocation->mirrorOf(buffer.region.range);
  }
};

using DuplicatedInputs = UnsafeRecovery;

TEST_P(DuplicatedInputs, ThatDifferAreUnexplainedAndNeverAPass) {
  const TestBuffer from = rig.buffer(counting(kItems));
  atFirst("copy", [&](ObservedLaunch& launch) {
    writeWords(*launch.queue, mirrorOf(from), 5, std::vector{99U});
    launch.proceed();
  });
  rig.launch("copy", kItems, {from, rig.buffer(counting(kItems))});
  expectNotRecovered("recurs on any units");
  EXPECT_EQ(rig.record().faults[0].diagnosis, "unexplained");
  EXPECT_THAT(rig.record().faults[0].quarantined, testing::IsEmpty());
}

TEST_P(DuplicatedInputs, AreComparedWhereTheLaunchDoesNotReadThem) {
  const TestBuffer from = rig.buffer(counting(2 * kItems));
  const TestBuffer to = rig.buffer(counting(kItems));
  // A store that went astray: it is missing here, and has landed there. Under load the first run
  // can take several launches.
  rig.onLaunch = [&](ObservedLaunch& launch) {
    launch.proceed();
    if (launch.kernel != "copy" || !rig.record().faults.empty()) return;
    writeWords(*launch.queue, *to.memory, 5, std::vector{0U});
    writeWords(*launch.queue, *from.memory, kItems + 5, std::vector{5U});
  };
  rig.launch("copy", kItems, {from, to});
  expectNotRecovered("not recovered");
}

INSTANTIATE_TEST_SUITE_P(BothPlacements, DuplicatedInputs,
                         testing::Values(kFullSelfPlaced, kFullPartitioned));

using SharedInputs = UnsafeRecovery;

TEST_P(SharedInputs, ThatChangedSinceTheFirstRunAreNoticed) {
  for (const size_t words : {kItems, kSparseWords}) {
    rig.restartStream();
    rig.protector->run().faultToPlant.isPlanted = false;
    rig.protector->run().faultToPlant.spec =
        FaultSpec{.kernel = "copy", .launch = words == kItems ? 1U : 2U, .replica = 0, .bit = 20};
    const TestBuffer from = rig.buffer(counting(kItems));
    rig.launch("copy", kItems, {from, rig.buffer(counting(words))});
    writeWords(rig.stream->queue(), *from.memory, 0, std::vector<uint32_t>(kItems, 7));
    expectNotRecovered("inputs may not be intact");
  }
}

// The second run repeats the shadow, and its replicas agree. Only the input's witness can tell.
TEST_P(SharedInputs, ThatChangedBetweenTheReplicasReadsAreNoticed) {
  for (const size_t words : {kItems, kSparseWords}) {
    rig.restartStream();
    const TestBuffer from = rig.buffer(counting(kItems));
    const TestBuffer before = rig.buffer(counting(kItems));
    atFirst("copy", [&](ObservedLaunch& launch) {
      writeWords(*launch.queue, *from.memory, 5, std::vector{99U});
      launch.arguments[0][0] = before.memory;
      launch.proceed();
    });
    rig.launch("copy", kItems, {from, rig.buffer(counting(words))});
    expectNotRecovered("its input from is not intact, first within bytes 0-");
  }
}

using Races = UnsafeRecovery;

// The shadow finds a cell visited, as if another thread had been quicker, and stores less.
TEST_P(Races, ThatLeaveTheSameDataAreNoFaultButOthersAre) {
  for (const uint32_t found : {1U, 2U}) {
    const TestBuffer seen = rig.buffer(std::vector<uint32_t>(kSparseWords));
    const TestBuffer any = rig.buffer({0});
    atFirst("visit", [&](ObservedLaunch& launch) {
      writeWords(*launch.queue, mirrorOf(seen), 5, std::vector{found});
      launch.proceed();
    });
    rig.launch("visit", kItems, {seen, any});
    rig.launch("update", kItems, {seen});
    if (found == 2) return expectNotRecovered("mismatch in kernel visit");
    EXPECT_EQ(rig.read(seen)[5], 4);
    EXPECT_THAT(rig.read(any), testing::ElementsAre(1));
    EXPECT_EQ(rig.record().protectedLaunches, 2);
    EXPECT_THAT(rig.record().faults, testing::IsEmpty());
    EXPECT_THAT(rig.record().notes, testing::ElementsAre(HasSubstr("race to write one value")));
  }
}

INSTANTIATE_TEST_SUITE_P(BothPlacements, Races, testing::Values(kSelfPlaced, kPartitioned));

TEST_P(SharedInputs, DoNotMakeUpForAWriteToAWrongAddress) {
  const TestBuffer places = rig.buffer(counting(kItems));
  const TestBuffer to = rig.buffer(std::vector<uint32_t>(kSparseWords));
  std::vector<uint32_t> wrong = counting(kItems);
  wrong[5] = 900;
  const TestBuffer misread = rig.buffer(wrong);
  atFirst("mark", [&](ObservedLaunch& launch) {
    launch.arguments[0][0] = misread.memory;
    launch.proceed();
  });
  rig.launch("mark", kItems, {places, to});
  expectNotRecovered("may have damaged other data");
}

class StrayStores : public UnsafeRecovery {
 protected:
  // Memory that reaches further than the argument does, so that a stray store harms no test.
  TestBuffer firstOfTwo(size_t words) const {
    TestBuffer both = rig.buffer(std::vector<uint32_t>(2 * words));
    both.region.range.size /= 2;
    return both;
  }

  // The primary of the first launch takes `place` for its fifth.
  void launchMisreading(const std::string& kernel, std::vector<uint32_t> places, uint32_t place,
                        const TestBuffer& to) {
    const TestBuffer right = rig.buffer(places);
    places[5] = place;
    atFirst(kernel, [misread = rig.buffer(places)](ObservedLaunch& launch) {
      launch.arguments[0][0] = misread.memory;
      launch.proceed();
    });
    rig.launch(kernel, kItems, {right, to});
  }
};

TEST_P(StrayStores, IntoMemoryThatIsNoArgumentAreNotRecovered) {
  const TestBuffer to = firstOfTwo(kItems);
  launchMisreading("mark", counting(kItems), kItems + 5, to);
  expectNotRecovered("wrote to other addresses");
  EXPECT_NE(rig.peek(*to.memory, 2 * kItems)[kItems + 5], 0);
}

// Nothing shows where the store that is missing here has landed.
TEST_P(StrayStores, ThatLeftTheirWayAfterTheHashAreNotRecovered) {
  const TestBuffer to = rig.buffer(std::vector<uint32_t>(kItems));
  atFirst("copy", [&](ObservedLaunch& launch) {
    launch.proceed();
    writeWords(*launch.queue, *to.memory, 5, std::vector{0U});
  });
  rig.launch("copy", kItems, {rig.buffer(counting(kItems)), to});
  expectNotRecovered("one may have gone astray");
}

INSTANTIATE_TEST_SUITE_P(Partitions, StrayStores, testing::Values(kPartitioned, kFullPartitioned));

using MovedStores = StrayStores;

// Another work-item makes the fifth's store too, so the buffers agree wherever that one goes.
TEST_P(MovedStores, AreTakenForARaceOnlyInsideTheirBuffer) {
  std::vector<uint32_t> places = counting(kItems);
  places[5] = 4;
  launchMisreading("mark_once", places, 6, firstOfTwo(kSparseWords));
  EXPECT_NO_THROW(rig.stream->settle());
  launchMisreading("mark_once", places, kSparseWords + 5, firstOfTwo(kSparseWords));
  expectNotRecovered("wrote different addresses");
}

INSTANTIATE_TEST_SUITE_P(Partitions, MovedStores, testing::Values(kPartitioned));

// On partitions each replica has its own arguments.
INSTANTIATE_TEST_SUITE_P(Partitions, SharedInputs, testing::Values(kPartitioned));

}  // namespace
}  // namespace twofold
