// The public library, and planted faults under each scheme.
#include <twofold/session.h>

#include "runtime/rig.h"

namespace twofold {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr const char* kSource = R"(
__kernel void add(__global uint* values, uint addend) { values[get_global_id(0)] += addend; }
__kernel void draw(__global uint* counter, __global uint* tickets) {
  tickets[atomic_inc(counter)] = 1;
  while (*(volatile __global uint*)counter == UINT_MAX) {}
})";

struct Adder {
  explicit Adder(const Options& options) : session(options) {}

  void add(uint32_t addend) { session.launch(kernel, {{kItems}, {32}}, {values, addend}); }
  std::vector<uint32_t> read() {
    std::vector<uint32_t> words(kItems);
    session.read(values, std::as_writable_bytes(std::span(words)));
    return words;
  }

  static constexpr size_t kItems = 320;
  Session session;
  Kernel kernel = session.createKernel(kSource, "add");
  Buffer values = session.createBuffer(kItems * sizeof(uint32_t));
};

Options withFault(Options options, const std::string& fault) {
  options.fault = fault;
  return options;
}

using PlantedFault = RigTest;

TEST_P(PlantedFault, StopsTheReadAndNamesKernelLaunchGroupAndUnits) {
  for (const std::string replica : {"0", "1"}) {
    Adder adder(withFault(withoutRecovery(GetParam()),
                          "kernel=add,launch=2,group=7,bit=9,replica=" + replica));
    for (int launch = 0; launch < 3; ++launch) adder.add(1);
    EXPECT_THAT([&] { adder.read(); },
                ThrowsMessage<FaultDetected>(HasSubstr("kernel add, launch 2, group 7")));
    EXPECT_THROW(adder.session.finish(), FaultDetected);

    const RunRecord record = adder.session.record();
    EXPECT_EQ(record.plantedFaults, 1);
    EXPECT_EQ(record.protectedLaunches, 2);
    const FaultRecord& fault = record.faults.at(0);
    EXPECT_EQ(fault.kind, "mismatch");
    EXPECT_THAT(fault.groups.value(), ElementsAre(7, 7));
    if (GetParam().scheme == Scheme::Twice) continue;
    ASSERT_THAT(fault.units, ElementsAre(testing::SizeIs(1), testing::SizeIs(1)));
    EXPECT_NE(fault.units[0], fault.units[1]);
  }
}

INSTANTIATE_TEST_SUITE_P(EveryScheme, PlantedFault,
                         testing::Values(kSelfPlaced, kPartitioned, kFullSelfPlaced,
                                         kFullPartitioned, kTwice));

TEST(Session, AFaultOnAChosenUnitIsTracedToThatUnit) {
  Session session(withoutRecovery({.fault = "kernel=add,unit=1"}));
  constexpr size_t kItems = size_t{1} << 22;
  session.launch(session.createKernel(kSource, "add"), {{kItems}, {32}},
                 {session.createBuffer(kItems * sizeof(uint32_t)), 1U});
  EXPECT_THROW(session.finish(), FaultDetected);
  EXPECT_THAT(session.record().faults.at(0).units, Contains(Contains(1)));
}

TEST(Session, WithoutProtectionTheSameFaultIsSilent) {
  Adder adder({.scheme = Scheme::None, .fault = "group=7,bit=9"});
  adder.add(1);
  const std::vector<uint32_t> words = adder.read();
  EXPECT_THAT(words, Contains(513).Times(1));
  EXPECT_THAT(words, Contains(1).Times(Adder::kItems - 1));
  EXPECT_EQ(adder.session.record().unprotectedLaunches, 1);
}

TEST(Session, AnUnprotectableLaunchRunsOnceBetweenProtectedOnes) {
  Adder adder({});
  const Buffer counter = adder.session.createBuffer(sizeof(uint32_t));
  adder.add(5);
  adder.session.launch(adder.session.createKernel(kSource, "draw"), {{32}, {32}},
                       {counter, adder.values});
  adder.add(1);
  const std::vector<uint32_t> words = adder.read();
  EXPECT_THAT(words, Contains(2).Times(32));
  EXPECT_THAT(words, Contains(6).Times(Adder::kItems - 32));
  const RunRecord record = adder.session.record();
  EXPECT_EQ(record.protectedLaunches, 2);
  EXPECT_THAT(record.kernels.at(1).unprotectedReason.value(), HasSubstr("result of atomic_inc"));
  EXPECT_THAT(record.faults, IsEmpty());
}

TEST(Session, MisuseIsAnErrorThatNamesTheCause) {
  Adder adder({});
  Session& session = adder.session;
  const auto refuses = [](const char* cause) {
    return ThrowsMessage<UsageError>(HasSubstr(cause));
  };
  std::array<std::byte, 8> bytes{};
  EXPECT_THAT([&] { session.read(adder.values, bytes, adder.values.size() - 4); },
              refuses("do not fit"));
  EXPECT_THAT([&] { session.write(adder.values, bytes, SIZE_MAX); }, refuses("do not fit"));
  EXPECT_THAT([&] { session.createBuffer(0); }, refuses("empty"));
  EXPECT_THAT([&] { session.createKernel("__kernel void k() { oops; }", "k"); }, refuses("oops"));
  EXPECT_THAT([&] { session.launch(adder.kernel, {{8, 8}, {8}}, {}); }, refuses("local sizes"));
  EXPECT_THAT([&] { Session().read(adder.values, bytes); }, refuses("does not belong"));
  EXPECT_THAT([] { Session({}, "no such device"); }, refuses("no such device"));
  EXPECT_THAT([] { Session({.fault = "replica=2"}); }, refuses("from 0 to 1"));
  EXPECT_THROW(session.launch(adder.kernel, {{32}, {32}}, {adder.values}), DriverError);
  EXPECT_THROW(session.launch(adder.kernel, {{32}, {32}}, {adder.values, uint64_t{1}}),
               DriverError);
  // A number must never reach the driver as a buffer's handle.
  EXPECT_THAT([&] { session.launch(adder.kernel, {{32}, {32}}, {uint64_t{1}, 1U}); },
              refuses("argument 0"));
  adder.add(4);
  EXPECT_EQ(adder.read().back(), 4);
}

}  // namespace
}  // namespace twofold
