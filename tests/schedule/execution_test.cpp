// The executor, the profiler and the energy counters. No case needs a quiet machine.
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include <gmock/gmock.h>

#include "realtime/schedule/energy.h"
#include "schedule/checker.h"
#include "support/files.h"

namespace twofold::test {
namespace {

using namespace schedule;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Batches span the hyperperiod's end, and the cores take the rest in turn.
Plan mixedPlan() {
  return {{{"a", {1, 100}, 5ms}, {"b", {1, 100}, 6ms, 8ms}, {"c", {1, 100}, 16ms, 4ms}},
          Cpu{2, {15ms, 0.5}},
          Gpu{{{2, {4ms, 1}}}},
          false,
          1};
}

Work workThat(const std::function<void(Item)>& action) {
  return {[=](Item item, uint32_t) { action(item); },
          [=](std::span<const Item> batch) { std::ranges::for_each(batch, action); }};
}

TEST(Executor, ServesEachItemOnceAfterItArrives) {
  const Plan plan = mixedPlan();
  const Clock::time_point origin = Clock::now() + 10ms;
  const std::thread::id caller = std::this_thread::get_id();
  std::mutex mutex;
  std::multiset<std::pair<uint32_t, int64_t>> served;
  const auto serve = [&](Item item) {
    EXPECT_GE(Clock::now(), origin + plan.streams[item.stream].offset + item.number * 10ms);
    const std::lock_guard lock(mutex);
    served.emplace(item.stream, item.number);
  };
  std::array<std::atomic<int>, 2> onCore{};
  const Work work{[&](Item item, uint32_t core) {
                    EXPECT_NE(std::this_thread::get_id(), caller);
                    ++onCore.at(core);
                    serve(item);
                  },
                  [&](std::span<const Item> batch) {
                    EXPECT_EQ(std::this_thread::get_id(), caller);
                    std::ranges::for_each(batch, serve);
                  }};
  const auto outcomes = execute(plan, checkedSchedule(plan), work, {.cycles = 6, .origin = origin});
  EXPECT_EQ(served.size(), 18);
  for (uint32_t stream = 0; stream < 3; ++stream) {
    EXPECT_EQ(outcomes[stream].served, 6);
    for (int64_t number = 0; number < 6; ++number) EXPECT_EQ(served.count({stream, number}), 1);
  }
  EXPECT_EQ(onCore[0], 3);
  EXPECT_EQ(onCore[1], 3);
  EXPECT_EQ(outcomes[0].unchecked + outcomes[1].unchecked + outcomes[2].unchecked, 6);
}

TEST(Executor, CountsMissesByEachStreamsDeadline) {
  const Plan plan{
      {{"urgent", {1, 100}, 2ms}, {"lax", {1, 100}, 1h}}, {}, Gpu{{{2, {1ms, 1}}}}, false, 1};
  const auto outcomes =
      execute(plan, checkedSchedule(plan), workThat([](Item) { std::this_thread::sleep_for(3ms); }),
              {.cycles = 3});
  EXPECT_EQ(outcomes[0].missed, 3);
  EXPECT_GE(outcomes[0].longestLatency, 6ms);
  EXPECT_EQ(outcomes[1].served, 3);
  EXPECT_EQ(outcomes[1].missed, 0);
}

TEST(Executor, EndsOnAnExceptionOrARequest) {
  const Plan plan = mixedPlan();
  const Schedule schedule = checkedSchedule(plan);
  for (const uint32_t failing : {0, 2}) {
    const Work work = workThat([&](Item item) {
      if (item.stream == failing) throw FaultDetected("planted");
    });
    EXPECT_THROW(execute(plan, schedule, work, {.cycles = UINT32_MAX}), FaultDetected);
  }
  std::stop_source stop;
  const Work stopping = workThat([&](Item item) {
    if (item == Item{0, 2}) stop.request_stop();
  });
  EXPECT_EQ(
      execute(plan, schedule, stopping, {.cycles = UINT32_MAX, .stop = stop.get_token()})[0].served,
      3);
}

TEST(Executor, RefusesWhatDoesNotFitThePlan) {
  Plan plan = mixedPlan();
  const Schedule schedule = checkedSchedule(plan);
  EXPECT_THAT([&] { execute(plan, schedule, {}); }, ThrowsMessage<UsageError>(HasSubstr("onCpu")));
  Plan withoutBatches = plan;
  withoutBatches.gpu->batches.front().size = 1;
  withoutBatches.gpu->batches.resize(1);
  plan.streams.pop_back();
  for (const Plan& other : {plan, withoutBatches}) {
    EXPECT_THAT([&] { execute(other, schedule, workThat([](Item) {})); },
                ThrowsMessage<UsageError>(HasSubstr("not made for this plan")));
  }
}

/// Stands in for /sys/class/powercap while it lives.
class FakePowercap {
 public:
  static constexpr uint64_t kRange = 262'143'328'850;

  FakePowercap() { setenv("TWOFOLD_POWERCAP", directory_.path().c_str(), 1); }
  ~FakePowercap() { unsetenv("TWOFOLD_POWERCAP"); }

  void add(const std::string& zone, const std::string& name, uint64_t microjoules) const {
    std::filesystem::create_directory(directory_.path() / zone);
    replaceFile(directory_.path() / zone / "name", name + "\n");
    replaceFile(directory_.path() / zone / "max_energy_range_uj", std::to_string(kRange) + "\n");
    set(zone, microjoules);
  }
  void set(const std::string& zone, uint64_t microjoules) const {
    replaceFile(counterOf(zone), std::to_string(microjoules) + "\n");
  }
  std::filesystem::path counterOf(const std::string& zone) const {
    return directory_.path() / zone / "energy_uj";
  }

 private:
  TemporaryDirectory directory_;
};

TEST(Energy, RaplAddsThePackagesAndFollowsAWrap) {
  const FakePowercap tree;
  EXPECT_EQ(EnergyMeter::ofHost().source(), EnergySource::User);
  tree.add("intel-rapl:0", "package-0", 500);
  tree.add("intel-rapl:1", "package-1", FakePowercap::kRange - 1'000'000);
  const std::array others{std::pair("intel-rapl:0:0", "core"), std::pair("intel-rapl:2", "psys"),
                          std::pair("intel-rapl-mmio:0", "package-0")};
  for (const auto& [zone, name] : others) tree.add(zone, name, 0);
  EXPECT_EQ(EnergyMeter::ofHost().source(), EnergySource::Rapl);

  const EnergyCounter counter = raplCounter();
  tree.set("intel-rapl:0", 4'000'500);
  tree.set("intel-rapl:1", 2'000'000);
  for (const auto& [zone, name] : others) tree.set(zone, 50'000'000);
  EXPECT_DOUBLE_EQ(counter().value(), 4 + 3);

  // One package alone would be too little.
  std::filesystem::remove(tree.counterOf("intel-rapl:1"));
  EXPECT_EQ(counter(), std::nullopt);
  EXPECT_EQ(EnergyMeter::ofHost().source(), EnergySource::User);
}

TEST(Energy, PowerIsTakenBetweenTheCountersSteps) {
  PowerBetweenSteps power;
  for (int centiseconds = 7; centiseconds < 38; ++centiseconds) {
    EXPECT_EQ(power.watts().has_value(), centiseconds > 20);
    const int steps = centiseconds / 10;
    power.add(0.01 * centiseconds, 30.0 * steps);
  }
  EXPECT_NEAR(power.watts().value(), 300, 1e-9);
}

TEST(Energy, OneStepThatShowsLateHardlyMovesThePower) {
  PowerBetweenSteps power;
  for (int step = 0; step < 20; ++step) power.add(0.1 * step, 10.0 * step);
  // From the ends alone, 99.2 W.
  power.add(2.015, 200);
  EXPECT_NEAR(power.watts().value(), 100, 0.3);
}

class Profiler : public testing::Test {
 protected:
  Work workWith(const std::function<void()>& onCpu) {
    return {[=](Item, uint32_t) { onCpu(); },
            [this](std::span<const Item> batch) {
              sizes.insert(batch.size());
              if (launches) session.launch(*kernel, {{batch.size()}, {1}}, {buffer});
            }};
  }

  void build(const std::string& statement) {
    kernel = session.createKernel("__kernel void k(__global int* a) {" + statement + "}", "k");
  }

  void SetUp() override {
    if (session.deviceName().ends_with("(CUDA)")) GTEST_SKIP() << "the kernels are in OpenCL C";
    build("a[get_global_id(0)] = 1;");
  }

  const FakePowercap tree;
  Session session{{.scheme = Scheme::Twice}};
  Buffer buffer = session.createBuffer(64);
  std::optional<Kernel> kernel;
  bool launches = true;
  std::set<size_t> sizes;
  Plan plan{{{"a", {1, 1}}}, Cpu{.watts = 2}, Gpu{{{1}, {4}}, 5}};
  ProfileOptions options{.samples = 3, .headroom = 2, .metering = 0s};
};

TEST_F(Profiler, TimesEachSizeAndFallsBackOnTheUsersPower) {
  const Plan measured =
      profile(plan, workWith([] { std::this_thread::sleep_for(3ms); }), session, options);
  EXPECT_THAT(sizes, testing::ElementsAre(1, 4));
  EXPECT_GE(measured.cpu->item.time, 2 * 3ms);
  EXPECT_GE(measured.cpu->item.joules, 2 * 0.003);
  EXPECT_GT(measured.gpu->batches[0].cost.time, 0s);
  EXPECT_GE(measured.gpu->batches[1].cost.time, measured.gpu->batches[0].cost.time);
  EXPECT_EQ(measured.gpu->scheme, Scheme::Twice);
  EXPECT_EQ(measured.cpu->energySource, EnergySource::User);
  EXPECT_EQ(measured.gpu->energySource, EnergySource::User);
}

TEST_F(Profiler, ReadsRapl) {
  tree.add("intel-rapl:0", "package-0", 0);
  // 1,000 W at rest, and 1,000 J more for each item.
  std::atomic<uint64_t> items = 0;
  const std::jthread package([&, start = Clock::now()](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms))
      tree.set("intel-rapl:0",
               ((Clock::now() - start) / 1ns + items * 1'000'000'000) % FakePowercap::kRange);
  });
  plan.gpu.reset();
  options.metering = 300ms;
  const auto onCpu = [&] {
    std::this_thread::sleep_for(20ms);
    ++items;
  };
  const Plan measured = profile(plan, workWith(onCpu), session, options);
  EXPECT_EQ(measured.cpu->energySource, EnergySource::Rapl);
  EXPECT_THAT(*measured.cpu->item.joules, testing::AllOf(testing::Gt(100), testing::Lt(10'000)));
}

TEST_F(Profiler, RefusesAProfileThatWouldMislead) {
  const Work work = workWith([] {});
  const auto run = [&] { profile(plan, work, session, options); };
  plan.cpu->watts.reset();
  EXPECT_THAT(run, ThrowsMessage<UsageError>(HasSubstr("energy of the CPU cannot be measured")));
  plan.cpu->item.joules = 7;
  EXPECT_EQ(profile(plan, work, session, options).cpu->item.joules, 7);

  build("a[1 + get_global_id(0)] = atomic_inc(a);");
  EXPECT_THAT(run, ThrowsMessage<UsageError>(HasSubstr("launches went unprotected: k: ")));
  launches = false;
  EXPECT_THAT(run, ThrowsMessage<UsageError>(HasSubstr("launched nothing")));
}

}  // namespace
}  // namespace twofold::test
