// The guards and their parts, on the device that TWOFOLD_DEVICE names.
#include <random>
#include <thread>

#include <gmock/gmock.h>
#include <twofold/campaign.h>
#include <twofold/guards.h>

#include "device/devices.h"
#include "runtime/guards/checksum_guard.h"
#include "runtime/protector.h"

namespace twofold {
namespace embedded {
std::string_view guardTestKernels();
std::string_view guardTestKernelsPtx();
}  // namespace embedded

namespace test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Bytes = std::vector<std::byte>;

constexpr size_t kBlock = kChecksumBlockBytes;
constexpr size_t kRow = 100;

// Kept open, because a CUDA context takes long to start again.
const std::shared_ptr<Device>& device() {
  static const std::shared_ptr<Device> kDevice = openDevice("");
  return kDevice;
}

Bytes noise(size_t size, uint32_t seed = 1) {
  std::mt19937 engine(seed);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
  return bytes;
}

Kernel kernelIn(Session& session, const char* name) {
  const bool ptx = device()->info().language == Language::Ptx;
  return session.createKernel(
      std::string(ptx ? embedded::guardTestKernelsPtx() : embedded::guardTestKernels()), name);
}

std::optional<GuardAlarm> alarmOf(const std::function<void()>& action) try {
  action();
  return std::nullopt;
} catch (const GuardAlarm& alarm) {
  return alarm;
}

TEST(Checksum, SeesEveryPairOfFlipsAndEverySwap) {
  // The sum is linear, so what each single bit adds says it all.
  std::set<uint64_t> moves;
  Bytes block(kBlock);
  for (size_t bit = 0; bit < 8 * kBlock; ++bit) {
    block[bit / 8] = std::byte{1} << bit % 8;
    const uint64_t move = checksumOf(block);
    moves.insert({move, -move});
    block[bit / 8] = {};
  }
  EXPECT_EQ(moves.size(), kBlock * 2 * 8);
  EXPECT_FALSE(moves.contains(0));
}

TEST(Checksum, SeesTheSameBitFlipInAWholeWarp) {
  const Bytes blocks = noise(64 * kBlock);
  const std::vector<uint64_t> baselines = checksumsOf(blocks);
  for (size_t warp = 0; warp < blocks.size() / 128; ++warp) {
    const auto original = std::span(blocks).subspan(warp / 32 * kBlock, kBlock);
    Bytes block(original.begin(), original.end());
    for (size_t lane = 0; lane < 32; ++lane)
      block[warp % 32 * 128 + 4 * lane + 3] ^= std::byte{0x80};
    ASSERT_NE(checksumOf(block), baselines[warp / 32]);
  }
}

TEST(Checksum, IsTheSameOnTheDeviceForAnySize) {
  Protector protector(device(),
                      std::make_shared<twofold::Run>(Options{}, std::make_unique<Journal>()));
  const GuardKernels kernels(protector.summer(), protector.run().kernels);
  const auto queue = device()->createQueue();
  for (const size_t size :
       {size_t{1}, size_t{7}, kBlock - 1, kBlock, kBlock + 2, 19 * kBlock + 43}) {
    const Bytes bytes = noise(size);
    const DeviceArgument data = device()->allocate(size, bytes);
    std::vector<uint64_t> sums = checksumsOf(bytes);
    const auto found = device()->allocate(sums.size() * sizeof(uint64_t), {});
    kernels.sumBlocks(*queue, data, size, {0, sums.size()}, 5, found);
    for (uint64_t& sum : sums) sum += 5;
    EXPECT_EQ(Traffic().read<uint64_t>(*queue, *found, 0, sums.size()), sums) << size;

    ChecksumGuard guard(kernels, *queue, size, false);
    const auto isDamaged = [&] {
      guard.start(*queue, data, guard.allBlocks());
      return guard.collect(*queue)().has_value();
    };
    EXPECT_TRUE(isDamaged());
    guard.rebase(*queue, *std::get<std::shared_ptr<Memory>>(data), 0, bytes);
    EXPECT_FALSE(isDamaged());
  }
}

TEST(DeviceTally, FailsIfItsKernelNeverRan) {
  const auto queue = device()->createQueue();
  DeviceTally tally(*device(), *queue);
  tally.expect(3);
  EXPECT_TRUE(tally.read(*queue));
  EXPECT_FALSE(tally.read(*queue));
}

class Guarding : public testing::TestWithParam<GuardPlacement> {
 protected:
  template <class Element>
  Buffer upload(const std::vector<Element>& elements) {
    const Buffer created = session.createBuffer(elements.size() * sizeof(Element));
    session.write(created, std::as_bytes(std::span(elements)));
    return created;
  }

  void flip(const Buffer& target, size_t byte, uint32_t mask = 1) {
    static const Kernel kFlip = kernelIn(session, "flip");
    session.launch(kFlip, {{1}, {1}}, {target, static_cast<uint32_t>(byte), mask});
  }

  Bytes read(const Buffer& source, size_t offset, size_t size) {
    Bytes bytes(size);
    session.read(source, bytes, offset);
    return bytes;
  }

  std::optional<GuardAlarm> verify() {
    return alarmOf([&] { guards.verify(); });
  }

  // 0 if there is none.
  int stepOfAlarm(int steps) {
    for (int step = 1; step <= steps; ++step) {
      if (alarmOf([&] { guards.step(); })) return step;
    }
    return 0;
  }

  template <class Number>
  void expectRange(Between<Number> range, std::vector<Number> inside,
                   const std::vector<Number>& outside) {
    const Buffer numbers = upload(inside);
    Guards own(session, GetParam());
    own.addInvariant(numbers, range, {"numbers", sizeof(Number)});
    own.verify();
    for (const Number number : outside) {
      inside.back() = number;
      session.write(numbers, std::as_bytes(std::span(inside)));
      const auto alarm = alarmOf([&] { own.verify(); });
      ASSERT_TRUE(alarm) << number;
      EXPECT_EQ(alarm->firstRow, inside.size() - 1);
    }
  }

  // One for all cases, because building kernels is most of their time.
  static Session& sharedSession() {
    static Session shared({.scheme = Scheme::None});
    return shared;
  }

  Session& session = sharedSession();
  Bytes contents = noise(8 * kBlock + 11);
  Buffer buffer = upload(contents);
  Guards guards{session, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, Guarding,
                         testing::Values(GuardPlacement::GpuOnly, GuardPlacement::Cooperative),
                         [](const auto& test) {
                           return test.index == 0 ? "GpuOnly" : "Cooperative";
                         });

TEST_P(Guarding, AHitNamesTheBufferAndTheRowAndRestoresIt) {
  guards.addChecksum(buffer, contents, {.name = "weights", .rowBytes = kRow, .restore = true});
  const size_t earlier = session.record().faults.size();
  for (const size_t byte : {size_t{0}, kBlock - 1, kBlock, size_t{12345}, contents.size() - 1}) {
    EXPECT_FALSE(verify());
    flip(buffer, byte, 1U << byte % 8);
    const auto alarm = verify();
    ASSERT_TRUE(alarm) << byte;
    EXPECT_THAT(alarm->what(),
                HasSubstr("weights is corrupt in row " + std::to_string(byte / kRow)));
    EXPECT_EQ(std::tie(alarm->buffer, alarm->firstRow, alarm->lastRow, alarm->restored),
              std::tuple("weights", byte / kRow, byte / kRow, true));
    EXPECT_TRUE(read(buffer, 0, contents.size()) == contents);
  }
  const std::vector<FaultRecord> faults = session.record().faults;
  ASSERT_EQ(faults.size(), earlier + 5);
  EXPECT_EQ(faults[earlier + 3].kind, "guard");
  EXPECT_THAT(faults[earlier + 3].description, HasSubstr("row 123:"));
  EXPECT_THAT(faults[earlier + 3].resolution, HasSubstr("restored"));
}

TEST_P(Guarding, WiderDamageNamesItsBlockAndStaysUntilRewritten) {
  guards.addChecksum(buffer, contents, {"weights", kRow});
  flip(buffer, kBlock + 8);
  flip(buffer, kBlock + 900);
  const auto alarm = verify();
  ASSERT_TRUE(alarm);
  EXPECT_EQ(std::tie(alarm->firstRow, alarm->lastRow, alarm->restored), std::tuple(40, 81, false));
  EXPECT_TRUE(verify());
  session.write(buffer, contents);
  EXPECT_FALSE(verify());
}

TEST_P(Guarding, AWholeWriteReportsDamageEachTime) {
  guards.addChecksum(buffer, contents, {"weights", kRow});
  for (int round = 0; round < 2; ++round) {
    flip(buffer, 20);
    EXPECT_TRUE(alarmOf([&] { session.write(buffer, contents); })) << round;
    EXPECT_FALSE(verify());
  }
}

TEST_P(Guarding, WritingTheDamagedRowAgainEndsItsAlarms) {
  guards.addChecksum(buffer, contents, {"weights", kRow});
  flip(buffer, kRow + 8);
  EXPECT_TRUE(
      alarmOf([&] { session.write(buffer, std::span(contents).subspan(kRow, kRow), kRow); }));
  EXPECT_FALSE(verify());
}

TEST_P(Guarding, ASpreadPassFindsAnyDamageWithinItsDelay) {
  constexpr int kSpread = 4;
  guards.addChecksum(buffer, contents, {.name = "weights", .spread = kSpread, .restore = true});
  EXPECT_EQ(stepOfAlarm(3 * kSpread), 0);
  int longest = 0;
  for (size_t round = 0; round < 18; ++round) {
    // So that no check is under way, which might see the damage early.
    guards.verify();
    flip(buffer, round % 9 * kBlock);
    const int step = stepOfAlarm(kSpread + 2);
    EXPECT_NE(step, 0) << round;
    longest = std::max(longest, step);
  }
  EXPECT_EQ(longest, kSpread + 2);
}

TEST_P(Guarding, TheHostsWritesRaiseNoAlarmAndHideNoDamage) {
  for (const bool restore : {false, true}) {
    const Buffer table = upload(contents);
    Guards own(session, GetParam());
    own.addChecksum(table, contents, {.name = "table", .restore = restore});
    for (const auto [offset, size] : {ByteRange{3, 2}, ByteRange{kBlock - 5, 2 * kBlock},
                                      ByteRange{8 * kBlock, 11}, ByteRange{0, contents.size()}}) {
      own.step();
      session.write(table, noise(size, offset), offset);
      own.step();
      own.verify();
    }
    flip(table, 5);
    const Bytes fresh = noise(kBlock, 9);
    EXPECT_TRUE(alarmOf([&] { session.write(table, fresh); }));
    own.verify();
    EXPECT_TRUE(read(table, 0, kBlock) == fresh);
  }
}

TEST_P(Guarding, RangesHoldToTheirEdges) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  expectRange<int32_t>({-3, 7}, {-3, 0, 7}, {-4, 8, INT32_MIN});
  expectRange<uint32_t>({1, 1U << 31}, {1, 1U << 31}, {0, (1U << 31) + 1});
  expectRange<float>({0, 1}, {-0.0F, 0, 1}, {-1e-45F, std::nextafter(1.0F, 2.0F), NAN});
  expectRange<float>({-2, -0.0F}, {-2, -1, 0}, {-2.5F, 1e-45F});
  expectRange(kFinite<float>, std::vector(5000, -3e38F), {kInfinity, -kInfinity, NAN, -NAN});
  expectRange<double>({-1, 1}, {-1, 1},
                      {std::nextafter(1.0, 2.0), std::nextafter(-1.0, -2.0), NAN});
}

TEST_P(Guarding, AnInvariantSeesWhatTheProgramReadEvenIfItIsGoneSince) {
  const Buffer counts = upload(std::vector<uint32_t>(100, 2));
  guards.addInvariant(counts, Between<uint32_t>{0, 9}, {"counts", 40});
  const auto readWhileDamaged = [&](size_t offset, size_t size) {
    flip(counts, 205);
    read(counts, offset, size);
    flip(counts, 205);
    return verify();
  };
  EXPECT_FALSE(readWhileDamaged(1, 204));
  const auto alarm = readWhileDamaged(202, 50);
  ASSERT_TRUE(alarm);
  EXPECT_EQ(alarm->firstRow, 5);
  // And what happened after the last read.
  read(counts, 0, 400);
  flip(counts, 205);
  EXPECT_TRUE(verify());
}

TEST_P(Guarding, AnInvariantAtEveryStepNeedsNoRead) {
  const Buffer counts = upload(std::vector<uint32_t>(100, 2));
  guards.addInvariant(counts, Between<uint32_t>{0, 9}, {.name = "counts", .everyStep = true});
  EXPECT_EQ(stepOfAlarm(3), 0);
  flip(counts, 7);
  guards.step();
  flip(counts, 7);
  EXPECT_EQ(stepOfAlarm(5), 2);
  EXPECT_FALSE(verify());
}

TEST_P(Guarding, CountsItsBytes) {
  guards.addChecksum(buffer, contents, {"weights"});
  guards.verify();
  const GuardCosts costs = guards.costs();
  const bool onDevice = GetParam() == GuardPlacement::GpuOnly;
  EXPECT_EQ(costs.baselines, 9 * 8);
  EXPECT_EQ(costs.toDevice, onDevice ? costs.baselines : 0);
  EXPECT_EQ(costs.toHost, onDevice ? 8 : costs.baselines);
}

TEST_P(Guarding, AFreedOrResizedBufferIsAnError) {
  const auto refuses = [](const std::function<void()>& action, const char* cause) {
    EXPECT_THAT(action, ThrowsMessage<UsageError>(HasSubstr(cause)));
  };
  refuses([&] { guards.verify(); }, "no buffer is guarded");
  refuses([&] { guards.addChecksum(buffer, noise(8), {"w"}); }, "its contents have 8");
  refuses([&] { guards.addChecksum(buffer, contents, {}); }, "needs a name");
  refuses([&] { guards.addChecksum(buffer, contents, {"w", 0}); }, "row cannot be empty");
  refuses([&] { guards.addChecksum(buffer, contents, {"w", 4, 0}); }, "at least one step");
  refuses([&] { guards.addInvariant(buffer, kFinite<float>, {"w"}); }, "not numbers of 4 bytes");
  refuses([&] { guards.addInvariant(buffer, Between<float>{1, NAN}, {"w"}); }, "no number lies");
  refuses([&] { guards.addInvariant(buffer, RowPredicate(), {"w"}); }, "predicate is empty");
  refuses([&] { guards.addChecksum(Session().createBuffer(4), noise(4), {"w"}); }, "not belong");

  guards.addChecksum(buffer, contents, {"weights"});
  refuses([&] { Guards(session).addChecksum(buffer, contents, {"w"}); }, "another set");
  guards.step();
  buffer = session.createBuffer(2 * buffer.size());
  refuses([&] { guards.step(); }, "weights was freed or replaced");
  refuses([&] { guards.verify(); }, "weights was freed or replaced");
}

TEST(Predicate, RunsOnAnotherThreadAndOnlyOnTheCpu) {
  Session session({.scheme = Scheme::None});
  const Buffer buffer = session.createBuffer(25);
  std::thread::id thread;
  const RowPredicate isWhole = [&](size_t /*row*/, std::span<const std::byte> bytes) {
    thread = std::this_thread::get_id();
    return bytes.size() == 10;
  };
  EXPECT_THROW(Guards(session, GuardPlacement::GpuOnly).addInvariant(buffer, isWhole, {"rows"}),
               UsageError);
  Guards guards(session);
  guards.addInvariant(buffer, isWhole, {"rows", 10});
  Bytes bytes(25);
  session.read(buffer, bytes);
  guards.step();
  const auto alarm = alarmOf([&] { guards.step(); });
  ASSERT_TRUE(alarm);
  EXPECT_EQ(alarm->firstRow, 2);
  EXPECT_NE(thread, std::this_thread::get_id());
  EXPECT_EQ(guards.costs().toHost, 0);
}

TEST(Predicate, ThatThrowsIsNoPass) {
  Session session({.scheme = Scheme::None});
  const Buffer buffer = session.createBuffer(4);
  Guards guards(session);
  guards.addInvariant(buffer, [](size_t, auto) -> bool { throw std::domain_error("mine"); },
                      {.name = "rows", .everyStep = true});
  guards.step();
  guards.step();
  EXPECT_THROW(guards.step(), std::domain_error);
  EXPECT_THROW(guards.verify(), std::domain_error);
}

TEST(SharedInput, EscapesTheReplicasButNotAGuard) {
  constexpr size_t kItems = 512;
  Campaign campaign(FaultModel::Memory);
  Session& session = campaign.session();
  const Bytes contents = noise(4 * kItems);
  const Buffer in = session.createBuffer(contents.size());
  const Buffer out = session.createBuffer(contents.size());
  session.write(in, contents);
  const Kernel twice = kernelIn(session, "twice");
  const auto trialsUnder = [&](GuardPlacement placement, const MemoryAim& aim) {
    const auto work = [&] {
      Guards guards(session, placement);
      guards.addChecksum(in, contents, {"in"});
      session.launch(twice, {{kItems}, {32}}, {in, out});
      guards.step();
      Bytes result(out.size());
      session.read(out, result);
      guards.verify();
      return result;
    };
    return campaign.runForResult({12, 1}, work, aim);
  };
  const auto has = [](Outcome outcome) { return testing::Field(&Trial::outcome, outcome); };
  EXPECT_THAT(
      trialsUnder(GuardPlacement::None, {in, 3}),
      testing::AllOf(testing::Contains(has(Outcome::SilentCorruption)),
                     testing::Each(testing::Field(&Trial::description, HasSubstr("3 bits")))));
  EXPECT_THAT(trialsUnder(GuardPlacement::Cooperative, {in}),
              testing::Each(has(Outcome::Detected)));
  EXPECT_THAT([&] { trialsUnder(GuardPlacement::None, {session.createBuffer(4)}); },
              ThrowsMessage<UsageError>(HasSubstr("to no kernel")));
}

}  // namespace
}  // namespace test
}  // namespace twofold
