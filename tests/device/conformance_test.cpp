// What every back end must do. It runs on the device that TWOFOLD_DEVICE names, or the default.
#include <future>
#include <numeric>

#include <gmock/gmock.h>

#include "device/devices.h"
#include "runtime/protector.h"
#include "runtime/units/probes.h"

namespace twofold {
namespace embedded {
std::string_view conformanceSource();
std::string_view conformancePtx();
}  // namespace embedded

namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Lt;
using testing::Not;
using testing::ThrowsMessage;

class DeviceConformance : public testing::Test {
 protected:
  void SetUp() override {
    try {
      // One for all tests, because a GPU takes long to open.
      static const auto& opened = *new std::shared_ptr<Device>(openDevice(""));
      device = opened;
    } catch (const UsageError& absent) {
      GTEST_SKIP() << absent.what();
    }
    queue = device->createQueue();
    protector = std::make_unique<Protector>(
        device, std::make_shared<twofold::Run>(Options{}, std::make_unique<Journal>()));
    program = device->build(
        std::string(takesPtx() ? embedded::conformancePtx() : embedded::conformanceSource()), {});
    stepUp = program->kernel("step_up");
  }

  bool takesPtx() const { return device->info().language == Language::Ptx; }
  std::shared_ptr<Memory> holding(const std::vector<uint32_t>& words) const {
    return device->allocate(words.size() * sizeof(uint32_t), std::as_bytes(std::span(words)));
  }
  std::vector<uint32_t> contents(Memory& memory, size_t words) const {
    return readWords(*queue, memory, 0, words);
  }

  static constexpr Grid kTwoItems{.global = {2, 1, 1}, .local = Extent{1, 1, 1}};

  std::shared_ptr<Device> device;
  std::unique_ptr<Queue> queue;
  std::unique_ptr<Protector> protector;
  std::unique_ptr<DeviceProgram> program;
  std::shared_ptr<DeviceKernel> stepUp;
};

TEST_F(DeviceConformance, TransfersReachExactlyTheirBytes) {
  const auto memory = holding({1, 2, 3, 0xffffffff});
  writeWords(*queue, *memory, 1, std::vector<uint32_t>{20});
  queue->zero(*memory, 8, 4);
  queue->zero(*memory, 13, 2);
  EXPECT_THAT(contents(*memory, 4), ElementsAre(1, 20, 0, 0xff0000ff));
  EXPECT_THAT(readWords(*queue, *memory, 1, 1), ElementsAre(20));
}

TEST_F(DeviceConformance, AThreadsDefaultStreamKeepsItsOrderWhenAnotherThreadUsesIt) {
  if (!takesPtx()) GTEST_SKIP() << "only CUDA has such streams";
  constexpr uintptr_t kStreamPerThread = 2;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA names that stream by a number
  const std::unique_ptr<Queue> own = device->adoptQueue(reinterpret_cast<void*>(kStreamPerThread));
  constexpr size_t kWords = size_t{16} << 20;
  const auto memory = device->allocate(kWords * sizeof(uint32_t), {});
  std::promise<void> enqueued;
  std::promise<void> written;
  const auto other = std::async(std::launch::async, [&] {
    own->zero(*memory, 0, kWords * sizeof(uint32_t));
    enqueued.set_value();
    written.get_future().wait();
  });
  enqueued.get_future().wait();
  writeWords(*own, *memory, kWords - 1, std::vector<uint32_t>{7});
  written.set_value();
  other.wait();
  EXPECT_THAT(readWords(*own, *memory, kWords - 2, 2), ElementsAre(0, 7));
}

TEST_F(DeviceConformance, AViewSharesItsMemory) {
  constexpr size_t kWords = 1024;
  const auto memory = holding(std::vector<uint32_t>(2 * kWords, 1));
  queue->launch(*stepUp, {memory->view(kWords * sizeof(uint32_t), 8), byValue(5U)}, kTwoItems);
  EXPECT_THAT(readWords(*queue, *memory, kWords - 1, 4), ElementsAre(1, 7, 7, 1));
}

TEST_F(DeviceConformance, PassesMemoryValuesAndTheGrid) {
  const auto out = holding(std::vector<uint32_t>(4));
  queue->launch(*program->kernel("describe"),
                {out, std::shared_ptr<Memory>(), byValue(uint64_t{9} << 32)},
                {.dimensions = 3, .global = {1, 6, 4}, .local = Extent{1, 2, 1}});
  EXPECT_THAT(contents(*out, 4), ElementsAre(9, 1, 4, 2));
}

TEST_F(DeviceConformance, PassesWhatOnlyItsLanguageHas) {
  const auto out = holding(std::vector<uint32_t>(2));
  const auto kernel = program->kernel("describe_extras");
  if (takesPtx()) {
    // More than a kernel gets without asking.
    queue->launch(*kernel, {out}, {.sharedBytes = 50'000});
    EXPECT_THAT(contents(*out, 1), ElementsAre(50'000));
  } else {
    queue->launch(*kernel, {out, LocalBytes{4}}, {.dimensions = 2, .offset = {0, 7, 0}});
    EXPECT_THAT(contents(*out, 2), ElementsAre(2, 7));
  }
}

TEST_F(DeviceConformance, LaunchesRunInOrderWithTheArgumentsOfTheirTime) {
  const auto memory = holding({0, 0});
  for (const uint32_t bit : {1U, 0U, 1U, 1U})
    queue->launch(*stepUp, {memory, byValue(bit)}, kTwoItems);
  EXPECT_THAT(contents(*memory, 2), Each(0b1011));
}

TEST_F(DeviceConformance, ALaunchGetsNewMemoryThatTakesThePlaceOfFreedMemory) {
  for (int round = 0; round < 16; ++round) {
    const auto memory = holding({0, 0});
    queue->launch(*stepUp, {memory, byValue(1U)}, kTwoItems);
    EXPECT_THAT(contents(*memory, 2), Each(1));
  }
}

TEST_F(DeviceConformance, AQueueCanWaitForAnother) {
  const auto memory = holding({0, 0});
  const auto other = device->createQueue();
  for (int launch = 0; launch < 20; ++launch)
    other->launch(*stepUp, {memory, byValue(1U)}, kTwoItems);
  queue->waitFor(*other);
  queue->launch(*stepUp, {memory, byValue(0U)}, kTwoItems);
  EXPECT_THAT(contents(*memory, 2), Each(((1U << 20) - 1) * 2));
}

TEST_F(DeviceConformance, ACopyKeepsTheQueuesOrderAndItsEndCanBeWatched) {
  const auto from = holding({1, 2});
  const auto to = holding({0, 0, 0});
  queue->launch(*stepUp, {from, byValue(1U)}, kTwoItems);
  queue->copy(*from, sizeof(uint32_t), *to, 2 * sizeof(uint32_t), sizeof(uint32_t));
  const std::function<bool()> hasEnded = queue->watchEnd();
  EXPECT_THAT(contents(*to, 3), ElementsAre(0, 0, 5));
  EXPECT_TRUE(hasEnded());
  EXPECT_EQ(to->extent(), (ByteRange{to->address(), 3 * sizeof(uint32_t)}));
}

TEST_F(DeviceConformance, HostVisibleMemoryNeedsNoTransfers) {
  const auto memory = device->allocateHostVisible(3 * sizeof(uint32_t));
  if (!memory) GTEST_SKIP() << "the device shares no memory with the host";
  const std::span words(reinterpret_cast<uint32_t*>(memory->hostBytes()), 3);
  std::iota(words.begin(), words.end(), 1);
  queue->launch(*stepUp, {memory, byValue(1U)}, kTwoItems);
  queue->finish();
  EXPECT_THAT(words, ElementsAre(3, 5, 3));
  words[0] = 10;
  queue->launch(*stepUp, {memory, byValue(0U)}, kTwoItems);
  EXPECT_THAT(contents(*memory, 3), ElementsAre(20, 10, 3));
  EXPECT_EQ(holding({0})->hostBytes(), nullptr);
}

TEST_F(DeviceConformance, ABinaryLoadsAgain) {
  if (program->binary().empty()) GTEST_SKIP() << "the driver keeps binaries itself";
  const auto memory = holding({1, 2});
  queue->launch(*device->load(program->binary(), {})->kernel("step_up"), {memory, byValue(1U)},
                kTwoItems);
  EXPECT_THAT(contents(*memory, 2), ElementsAre(3, 5));
}

TEST_F(DeviceConformance, FailuresAreDriverErrorsThatSayWhy) {
  EXPECT_THAT(
      [&] {
        device->build(takesPtx() ? ".version 7.0\n.target sm_70\n.address_size 64\n.entry k() { "
                                   "bra undeclared_name; }"
                                 : "__kernel void k() { undeclared_name; }",
                      {});
      },
      ThrowsMessage<DriverError>(HasSubstr("undeclared_name")));
  EXPECT_THROW(program->kernel("missing"), DriverError);
  queue->launch(*stepUp, {holding({0, 0}), byValue(0U)}, kTwoItems);
  EXPECT_THROW(queue->launch(*stepUp, {holding({0, 0})}, kTwoItems), DriverError);
  queue->finish();
}

TEST_F(DeviceConformance, UnitIdsAreWithinTheLimitAndCoverBothSides) {
  if (!device->info().hasUnitIds()) GTEST_SKIP() << "the device has no unit ids";
  const std::vector<uint32_t> units = probeUnits(protector->device(), protector->run().kernels);
  EXPECT_THAT(units, Each(Lt(device->info().unitLimit)));
  std::vector<uint32_t> sides;
  sides.reserve(units.size());
  for (const uint32_t unit : units) sides.push_back(protector->units().sides().at(unit));
  EXPECT_THAT(sides, testing::AllOf(Contains(0), Contains(1), Each(Lt(2))));
}

TEST_F(DeviceConformance, PartitionsAreDisjointAndKeepTheQueuesOrder) {
  if (!device->hasPartitions()) GTEST_SKIP() << "the device has no partitions";
  const auto units = probePartitions(protector->device(), protector->run().kernels);
  EXPECT_THAT(units, Each(Not(IsEmpty())));
  for (const uint32_t unit : units[0]) EXPECT_THAT(units[1], Not(Contains(unit)));

  const std::array memories{holding({0, 0}), holding({0, 0})};
  for (const auto& memory : memories) queue->launch(*stepUp, {memory, byValue(1U)}, kTwoItems);
  queue->launchOnPartitions(*stepUp, {{{memories[0], byValue(0U)}, {memories[1], byValue(1U)}}},
                            kTwoItems);
  for (const auto& memory : memories) queue->launch(*stepUp, {memory, byValue(0U)}, kTwoItems);
  EXPECT_THAT(contents(*memories[0], 2), Each(0b100));
  EXPECT_THAT(contents(*memories[1], 2), Each(0b110));
}

}  // namespace
}  // namespace twofold
