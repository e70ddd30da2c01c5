// The policy on an engine that the test controls, and then the whole service on the device.
#include <numeric>
#include <random>
#include <thread>

#include <gmock/gmock.h>

#include "api/session_state.h"
#include "device/opencl/device.h"
#include "realtime/service/batcher.h"
#include "realtime/service/kernels.h"

namespace twofold {
namespace embedded {
std::string_view serviceTestFunctions();
std::string_view serviceTestFunctionsPtx();
std::string_view serviceTestFunctionsByNvcc();
}  // namespace embedded

namespace service {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Words = std::vector<uint32_t>;

Words countFrom(uint32_t first, size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

const std::vector<BatchThroughput> kTable{{1, 1e6}, {2, 2e6}, {4, 4e6}, {8, 6e6}, {16, 5e6}};

TEST(Controller, PicksTheSmallestBatchThatKeepsUp) {
  Controller controller(kTable, 20e-6);
  HostClock::time_point now;
  const auto batchAt = [&](size_t perTenMicroseconds) {
    for (size_t step = 0; step < 400; ++step)
      controller.observe(now += 1us,
                         perTenMicroseconds / 10 + (step % 10 < perTenMicroseconds % 10));
    return controller.batch();
  };
  EXPECT_EQ(batchAt(5), 1);
  EXPECT_EQ(batchAt(15), 2);
  EXPECT_EQ(batchAt(30), 4);
  EXPECT_EQ(batchAt(50), 8);
  EXPECT_EQ(batchAt(90), 8) << "none keeps up, and 16 is slower";
  EXPECT_EQ(batchAt(30), 4);
  controller.observe(now + 1ms, 0);
  EXPECT_EQ(controller.batch(), 1);
}

/// A group copies its items to their results when the test lets it.
class ManualEngine : public Engine {
 public:
  ManualEngine(uint32_t groups, size_t capacity)
      : running(groups),
        items_(kRings * capacity),
        results_(kRings * capacity),
        layout_{groups, 4, reinterpret_cast<std::byte*>(items_.data()),
                reinterpret_cast<std::byte*>(results_.data())} {}

  const Layout& layout() const override { return layout_; }
  void start(uint32_t group, Batch batch) override {
    EXPECT_FALSE(running.at(group));
    running[group] = batch;
    sizes.push_back(batch.count);
  }
  bool isFree(uint32_t group) override { return !running.at(group); }
  void stop() override {
    for (size_t group = 0; group < running.size(); ++group) finish(group);
  }
  void finish(size_t group) {
    const Batch batch = std::exchange(running.at(group), std::nullopt).value_or(Batch{});
    for (size_t index = 0; index < batch.count; ++index)
      results_.at(batch.firstSlot + index) = items_.at(batch.firstSlot + index);
  }

  std::vector<std::optional<Batch>> running;
  Words sizes;

 private:
  Words items_;
  Words results_;
  Layout layout_;
};

struct Bench {
  Bench(uint32_t groups, const ServiceOptions& options, const Controller& controller)
      : engine(groups, options.capacity),
        batcher(engine, {.itemBytes = 4, .resultBytes = 4}, options, controller) {}

  size_t submit(const Words& items, Priority priority = Priority::Normal) {
    const size_t count = batcher.put(std::as_bytes(std::span(items)), priority);
    batcher.advance(now);
    return count;
  }
  Words collect(Priority priority = Priority::Normal, size_t most = 1000) {
    batcher.advance(now);
    Words results(most);
    results.resize(batcher.take(std::as_writable_bytes(std::span(results)), priority));
    return results;
  }

  ManualEngine engine;
  Batcher batcher;
  HostClock::time_point now;
};

TEST(Batcher, GroupsWorkAtOnceAndResultsKeepTheirOrder) {
  Bench bench(2, {}, Controller(2));
  bench.submit(countFrom(0, 6));
  EXPECT_THAT(bench.engine.sizes, ElementsAre(2, 2));
  bench.engine.finish(1);
  EXPECT_THAT(bench.collect(), IsEmpty());
  EXPECT_THAT(bench.engine.sizes, ElementsAre(2, 2, 2)) << "none waits behind the slow batch";
  bench.engine.finish(0);
  EXPECT_EQ(bench.collect(), countFrom(0, 4));
}

TEST(Batcher, AShortBatchLeavesOnTimeOrOnAFlush) {
  Bench bench(4, {.longestWait = 100us}, Controller(8));
  bench.submit({1});
  bench.now += 99us;
  bench.submit({2});
  EXPECT_THAT(bench.engine.sizes, IsEmpty());
  bench.now += 1us;
  bench.collect();
  bench.submit({3});
  EXPECT_THAT(bench.engine.sizes, ElementsAre(2));
  bench.batcher.flush();
  bench.collect();
  EXPECT_THAT(bench.engine.sizes, ElementsAre(2, 1));
}

TEST(Batcher, AFullBatchLeavesWholeAtTheEndOfTheRing) {
  Bench bench(2, {.capacity = 11}, Controller(8));
  for (const uint32_t first : {0, 8}) {
    bench.submit(countFrom(first, 8));
    bench.engine.stop();
    EXPECT_EQ(bench.collect(), countFrom(first, 8));
  }
  bench.submit({16});
  EXPECT_THAT(bench.engine.sizes, ElementsAre(8, 3, 5)) << "the next one waits again";
}

TEST(Batcher, ABacklogIsSpreadOverTheFreeGroups) {
  Bench bench(4, {}, Controller(kTable, 1));
  bench.submit({0});
  bench.submit(countFrom(1, 30));
  EXPECT_THAT(bench.engine.sizes, ElementsAre(1, 10, 10, 10));
}

TEST(Batcher, ReservedGroupsServeOnlyHighPriority) {
  for (const uint32_t reserved : {0U, 1U}) {
    Bench bench(3, {.reservedGroups = reserved}, Controller(4));
    bench.submit(countFrom(0, 40));
    EXPECT_EQ(bench.engine.sizes.size(), 3 - reserved);
    bench.submit({99}, Priority::High);
    bench.engine.finish(2);
    // Without a reservation it has waited for a group, but goes before the other ring's backlog.
    if (reserved == 0) {
      EXPECT_THAT(bench.collect(Priority::High), IsEmpty());
      bench.engine.finish(2);
    }
    EXPECT_THAT(bench.collect(Priority::High), ElementsAre(99));
    EXPECT_EQ(bench.engine.isFree(2), reserved == 1);
  }
}

TEST(Batcher, AGroupThatNeverStartsGetsNoBatch) {
  Bench bench(2, {.reservedGroups = 1}, Controller(1));
  bench.engine.running[0] = Batch{};
  bench.submit({7});
  bench.engine.finish(1);
  EXPECT_THAT(bench.collect(), ElementsAre(7));
}

TEST(Batcher, EveryItemIsServedOnceOrRefusedOrCountedAsDropped) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);  // NOLINT(bugprone-random-generator-seed): a repeatable test
    const Overload overload = seed % 2 == 0 ? Overload::Drop : Overload::BackPressure;
    Bench bench(3, {.overload = overload, .capacity = 17 + seed, .reservedGroups = seed % 3},
                Controller(kTable, 5e-6));
    std::array<Words, 2> accepted;
    std::array<Words, 2> collected;
    std::array<size_t, 2> refused{};
    for (uint32_t step = 0; step < 500; ++step) {
      const size_t ring = step < 400 ? random() % 2 : step % 2;
      const auto priority = static_cast<Priority>(ring);
      const Words items = countFrom(100 * step, step < 400 ? random() % 12 : 0);
      const size_t count = bench.submit(items, priority);
      std::copy_n(items.begin(), count, std::back_inserter(accepted.at(ring)));
      refused.at(ring) += items.size() - count;
      bench.now += 1us * (random() % 4);
      bench.engine.finish(random() % 3);
      std::ranges::copy(bench.collect(priority, random() % 14),
                        std::back_inserter(collected.at(ring)));
    }
    EXPECT_EQ(collected, accepted) << seed;
    for (const Priority priority : {Priority::Normal, Priority::High}) {
      const size_t count = refused.at(static_cast<size_t>(priority));
      EXPECT_GT(count, 0);
      EXPECT_EQ(bench.batcher.counts(priority).dropped, overload == Overload::Drop ? count : 0);
    }
  }
}

class OnDevice : public testing::Test {
 protected:
  void SetUp() override {
    try {
      // Kept open, because a GPU takes long to open.
      static const Session& kept = *new Session({.scheme = Scheme::None});
      const DeviceInfo& device = Internals::of(kept).protector->device().info();
      onCuda = device.language == Language::Ptx;
      canPersist = onCuda || device.target.architecture == Architecture::X86;
      groups = std::min(device.units, 3U);
    } catch (const UsageError& absent) {
      GTEST_SKIP() << absent.what();
    }
    open({.scheme = Scheme::None});
  }

  void open(const Options& options) {
    session = std::make_unique<Session>(options);
    function = {std::string(onCuda ? embedded::serviceTestFunctionsPtx()
                                   : embedded::serviceTestFunctions()),
                "scale", sizeof(uint32_t), sizeof(uint64_t), session->createBuffer(sizeof factor)};
    setFactor(0x10001);
  }

  void setFactor(uint32_t value) {
    factor = value;
    session->write(*function.context, std::as_bytes(std::span(&factor, 1)));
  }

  void expectResults(Service& service, const Words& items, size_t submitted = 0,
                     Priority priority = Priority::Normal) const {
    std::vector<uint64_t> results(items.size());
    const HostClock::time_point start = HostClock::now();
    for (size_t count = 0; count < items.size(); std::this_thread::sleep_for(20us)) {
      submitted += service.submit(std::as_bytes(std::span(items).subspan(submitted)), priority);
      count += service.collect(std::as_writable_bytes(std::span(results).subspan(count)), priority);
      ASSERT_LT(secondsSince(start), 120) << "the service is stuck at item " << count;
    }
    for (size_t index = 0; index < items.size(); ++index)
      ASSERT_EQ(results[index], uint64_t{items[index]} * factor + 1) << index;
  }

  std::unique_ptr<Session> session;
  ItemFunction function;
  uint32_t factor = 0;
  bool onCuda = false;
  bool canPersist = false;
  uint32_t groups = 1;
};

class Persistent : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && !canPersist) GTEST_SKIP() << "a kernel cannot talk to the host here";
  }
};

TEST_F(Persistent, OneLaunchServesManyRoundsOfBothRingsAndIsListedAsUnprotected) {
  open({.scheme = Scheme::Diverse});
  const Words sample = countFrom(0, 5);
  Service service(*session, function,
                  {.dispatch = Dispatch::Persistent,
                   .sample = std::as_bytes(std::span(sample)),
                   .largestBatch = 20,
                   .capacity = 101,
                   .groups = groups,
                   .groupSize = 8,
                   .reservedGroups = groups / 2,
                   .silence = 60s});
  expectResults(service, countFrom(1 << 20, 1000));
  expectResults(service, countFrom(7, 300), 0, Priority::High);
  const ServiceStatus status = service.status();
  EXPECT_EQ(status.dispatch, Dispatch::Persistent);
  EXPECT_EQ(status.normal.collected, 1000) << "the sample does not count";
  EXPECT_GE(status.normal.batches, 1000 / 16);
  EXPECT_EQ(status.high.collected, 300);
  ASSERT_EQ(status.throughputs.size(), 5);
  EXPECT_THAT(status.throughputs,
              testing::Each(testing::Field(&BatchThroughput::itemsPerSecond, testing::Gt(0))));
  const RunRecord record = session->record();
  EXPECT_EQ(record.protectedLaunches, 0);
  ASSERT_EQ(record.unprotectedLaunches, 1);
  EXPECT_EQ(record.kernels[0].name, "scale_persistent");
  EXPECT_THAT(*record.kernels[0].unprotectedReason, HasSubstr("waits on the host"));
  service.stop();
  EXPECT_EQ(service.status().timeOuts, 0) << "it is the stop that ends the kernel";
}

TEST_F(Persistent, EndsByItselfWhenTheHostIsSilentAndLosesNothing) {
  ServiceOptions options{.fixedBatch = 4, .groups = groups, .groupSize = 8, .silence = 10ms};
  const auto engine = makePersistentEngine(*session, function, options);
  for (uint32_t round = 1; round <= 2; ++round) {
    engine->tend(HostClock::now(), true);
    // As of a time long past, this sends no heartbeat and only looks whether the kernel gave up.
    const HostClock::time_point start = HostClock::now();
    while (engine->timeOuts() < round && secondsSince(start) < 120) {
      std::this_thread::sleep_for(5ms);
      engine->tend({}, false);
    }
    ASSERT_EQ(engine->timeOuts(), round);
  }

  Service service(*session, function, options);
  for (uint32_t pause = 0; pause < 30; pause += 3) {
    const Words items = countFrom(100 * pause, 22);
    const size_t submitted = service.submit(std::as_bytes(std::span(items)));
    std::this_thread::sleep_for(1ms * pause);
    expectResults(service, items, submitted);
  }
}

TEST_F(Persistent, AHeartbeatKeepsAnIdleKernelAlive) {
  constexpr auto kSilence = 200ms;
  Service service(*session, function, {.fixedBatch = 1, .groupSize = 8, .silence = kSilence});
  expectResults(service, {1});
  const uint64_t before = service.status().timeOuts;
  const HostClock::time_point start = HostClock::now();
  for (HostClock::time_point last = start; last - start < 3 * kSilence; last = HostClock::now()) {
    std::this_thread::sleep_for(2ms);
    service.flush();
    if (HostClock::now() - last > kSilence / 3) GTEST_SKIP() << "the host itself was held up";
  }
  EXPECT_EQ(service.status().timeOuts, before);
}

TEST_F(Persistent, RefusesMoreGroupsThanCanRunAtOnce) {
  if (Internals::of(*session).protector->device().info().units >= 512) GTEST_SKIP() << "all fit";
  EXPECT_THAT(
      [&] { Service(*session, function, {.fixedBatch = 1, .groups = 1024, .groupSize = 1024}); },
      ThrowsMessage<UsageError>(HasSubstr("at once, not 1024")));
}

TEST_F(OnDevice, ByDefaultItKeepsTheSessionsProtection) {
  open({.scheme = Scheme::Diverse});
  Service service(*session, function, {.fixedBatch = 16, .groupSize = 8});
  expectResults(service, countFrom(5, 32));
  EXPECT_EQ(service.status().dispatch, Dispatch::PerBatch);
  EXPECT_GT(session->record().protectedLaunches, 0);
  EXPECT_EQ(session->record().unprotectedLaunches, 0);
}

TEST_F(OnDevice, NoLoadMayGiveAnEarlierItemOfItsSlot) {
  if (!onCuda) GTEST_SKIP() << "only PTX has non-coherent loads";
  function.source += "ld.global.nc.u32 %a, [%b];\nld.global.ca.nc.v2.f32\t{%c, %d}, [%b];\n";
  EXPECT_THAT(sharedProgram(function, Language::Ptx, 32),
              HasSubstr("ld.global.u32 %a, [%b];\nld.global.ca.v2.f32\t{"));
}

TEST_F(OnDevice, AStopKeepsWaitingItemsAndLetsTheContextChange) {
  for (const Dispatch dispatch : {Dispatch::Automatic, Dispatch::PerBatch}) {
    Service service(*session, function,
                    {.dispatch = dispatch, .fixedBatch = 16, .longestWait = 1h, .groupSize = 8});
    expectResults(service, countFrom(5, 32));
    const Words items = countFrom(9, 3);
    service.submit(std::as_bytes(std::span(items)));
    service.stop();
    service.stop();
    setFactor(factor + 2);
    service.flush();
    expectResults(service, items, items.size());
    const Words abandoned = countFrom(0, 64);
    service.submit(std::as_bytes(std::span(abandoned)));
  }
}

TEST_F(OnDevice, PerBatchRunsUnderTheSchemeAndRecoversFromAFault) {
  open({.fault = "kernel=scale_batch,launch=2,bit=9"});
  Service service(*session, function,
                  {.dispatch = Dispatch::PerBatch, .fixedBatch = 50, .capacity = 120});
  expectResults(service, countFrom(3, 290));
  const RunRecord record = session->record();
  EXPECT_EQ(record.unprotectedLaunches, 0);
  EXPECT_EQ(record.protectedLaunches, service.status().normal.batches);
  ASSERT_EQ(record.faults.size(), 1);
  EXPECT_TRUE(record.faults[0].recovered);
}

TEST_F(OnDevice, AResultThatFailedItsCheckIsNeverHandedOut) {
  open({.fault = "kernel=scale_batch,launch=1,bit=9", .onMismatch = Policy::Stop});
  Service service(*session, function, {.dispatch = Dispatch::PerBatch, .fixedBatch = 50});
  EXPECT_THROW(expectResults(service, countFrom(3, 50)), FaultDetected);
  EXPECT_THROW(expectResults(service, countFrom(3, 50)), FaultDetected);
  EXPECT_EQ(service.status().normal.collected, 0);
}

struct WithoutSharedMemory : opencl::OpenClDevice {
  explicit WithoutSharedMemory(const OpenClDevice& device) : OpenClDevice(device) {}
  std::shared_ptr<Memory> allocateHostVisible(size_t /*size*/) override { return nullptr; }
};

TEST_F(OnDevice, WithoutSharedMemoryTheSameCallsLaunchPerBatch) {
  if (onCuda) GTEST_SKIP() << "CUDA always has it";
  auto& state = Internals::of(*session);
  state.protector = std::make_shared<Protector>(
      std::make_shared<WithoutSharedMemory>(
          static_cast<opencl::OpenClDevice&>(state.protector->device())),
      std::make_shared<twofold::Run>(Options{.scheme = Scheme::None}, std::make_unique<Journal>()));
  state.stream = state.protector->createStream(state.protector->device().createQueue());
  function.context = session->createBuffer(sizeof factor);
  setFactor(3);
  const Words items = countFrom(1, 100);
  Service service(
      *session, function,
      {.sample = std::as_bytes(std::span(items)), .largestBatch = 8, .reservedGroups = 1});
  EXPECT_EQ(service.status().dispatch, Dispatch::PerBatch);
  expectResults(service, items);
  expectResults(service, items, 0, Priority::High);
  EXPECT_GT(session->record().unprotectedLaunches, 200 / 8);
  EXPECT_THAT(
      [&] { Service(*session, function, {.dispatch = Dispatch::Persistent, .fixedBatch = 1}); },
      ThrowsMessage<UsageError>(HasSubstr("cannot talk to the host")));
}

// In a process of its own, because the failure ends the context.
TEST_F(OnDevice, AKernelThatFailsIsAnErrorAndNoHang) {
  if (!environmentValue("FAKE_CUDA_BACKGROUND")) GTEST_SKIP() << "only the fake driver may fail";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  function.source =
      ".version 7.0\n.target sm_70\n.address_size 64\n"
      ".func scale(.param .b64 item, .param .b64 result, .param .b64 context) { trap; }";
  for (const Dispatch dispatch : {Dispatch::Persistent, Dispatch::PerBatch}) {
    const auto serve = [&] {
      try {
        Service service(*session, function, {.dispatch = dispatch, .fixedBatch = 1});
        expectResults(service, {1});
      } catch (const DriverError&) {
        std::_Exit(3);
      }
    };
    EXPECT_EXIT(serve(), testing::ExitedWithCode(3), "the kernel traps");
  }
}

#ifdef TWOFOLD_HAS_CUDA
TEST_F(OnDevice, TakesAFunctionFromNvcc) {
  if (!onCuda) GTEST_SKIP() << "this needs PTX";
  open({});
  function.source = embedded::serviceTestFunctionsByNvcc();
  for (const Dispatch dispatch : {Dispatch::Persistent, Dispatch::PerBatch}) {
    Service service(*session, function, {.dispatch = dispatch, .fixedBatch = 16, .capacity = 40});
    expectResults(service, countFrom(1, 400));
  }
  EXPECT_GT(session->record().protectedLaunches, 0);
}
#endif

TEST_F(OnDevice, SaysWhatIsWrongWithItsInput) {
  const auto expectRefusal = [&](const ServiceOptions& options, const char* cause) {
    EXPECT_THAT([&] { Service(*session, function, options); },
                ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  expectRefusal({}, "needs a sample");
  expectRefusal({.fixedBatch = 0}, "fixedBatch is 0");
  expectRefusal({.fixedBatch = 9, .capacity = 8}, "fixedBatch is 9, not from 1 to 8");
  expectRefusal({.fixedBatch = 1, .groups = 2, .reservedGroups = 2}, "reservedGroups is 2");
  expectRefusal({.fixedBatch = 1, .silence = 0ms}, "silence");
  {
    Service service(*session, function, {.dispatch = Dispatch::PerBatch, .fixedBatch = 1});
    EXPECT_THAT([&] { service.submit(std::array<std::byte, 6>{}); },
                ThrowsMessage<UsageError>(HasSubstr("6 bytes are no whole number of items")));
  }
  function.name = "missing";
  expectRefusal({.fixedBatch = 1}, "cannot build kernel missing_");
  function.name = "scale()";
  expectRefusal({.fixedBatch = 1}, "not the name of a function");
}

}  // namespace
}  // namespace service
}  // namespace twofold
