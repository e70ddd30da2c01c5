// Kernels whose values vary from run to run are protected through a log.
#include <gmock/gmock.h>

#include "faults/work.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view varyingKernels();
std::string_view varyingKernelsPtx();
}  // namespace embedded

namespace test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Varying : Work {
  explicit Varying(Session& inSession)
      : Work(inSession, embedded::varyingKernels(), embedded::varyingKernelsPtx()) {
    for (const Buffer& buffer : {out, count})
      session->write(buffer, std::as_bytes(std::span<const uint32_t>(Words(items))));
  }

  /// The values in `out` that were given a slot, in order.
  Words slots() const {
    Words taken = read(out);
    taken.resize(read(count).front());
    std::ranges::sort(taken);
    return taken;
  }

  Words inputsWithout(uint32_t divisor) const {
    Words kept = counting;
    std::erase_if(kept, [&](uint32_t value) { return value % divisor == 0; });
    return kept;
  }

  Buffer count = session->createBuffer(items * sizeof(uint32_t));
};

void expectAllProtected(Session& session) {
  session.finish();
  const RunRecord record = session.record();
  EXPECT_THAT(record.faults, testing::IsEmpty());
  for (const KernelRecord& kernel : record.kernels)
    EXPECT_EQ(kernel.unprotectedReason, std::nullopt) << kernel.name;
}

TEST(Log, ServesSlotsThatThreadsOrGroupsTake) {
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::InterFp}) {
    for (const auto& [kernel, divisor] : {std::pair("take_slots", 3U), {"queue_odd", 2U}}) {
      Session session({.scheme = scheme});
      Varying work(session);
      work.launch(kernel, {work.in, work.out, work.count});
      EXPECT_EQ(work.slots(), work.inputsWithout(divisor)) << kernel;
      expectAllProtected(session);
    }
  }
}

TEST(Log, ServesALoopThatComparesAndSwaps) {
  Session session;
  Varying work(session);
  work.launch("swap_sums", {work.in, work.out});
  Words expected(work.items);
  for (const uint32_t value : work.counting) expected[value % 4] += value;
  EXPECT_EQ(work.read(work.out), expected);
  expectAllProtected(session);
}

TEST(Log, LeavesNoMirrorTrustedThatItsLaunchHasOutdated) {
  Session session;
  Varying work(session);
  work.launch("triple", {work.out});
  work.launch("take_slots", {work.in, work.out, work.count});
  work.launch("triple", {work.out});
  Words expected = work.inputsWithout(3);
  for (uint32_t& value : expected) value *= 3;
  EXPECT_EQ(work.slots(), expected);
  expectAllProtected(session);
}

TEST(Log, ServesASearchInWhichAnyParentIsRight) {
  Session session;
  Varying work(session);
  work.launch("adopt", {work.in, work.out});
  work.launch("triple", {work.out});
  const Words parents = work.read(work.out);
  for (uint32_t node = 0; node < 7; ++node) EXPECT_EQ((parents[node] / 3 - 1) % 7, node);
  expectAllProtected(session);
}

TEST(Log, StillShowsAWrongOperandInEitherReplica) {
  for (const char* kernel : {"take_slots", "queue_odd"}) {
    for (const int replica : {0, 1}) {
      Session session({.fault = formatted("kernel={},replica={},bit=0", kernel, replica)});
      Varying work(session);
      EXPECT_THAT(
          [&] {
            work.launch(kernel, {work.in, work.out, work.count});
            work.read(work.out);
          },
          ThrowsMessage<FaultDetected>(
              testing::AllOf(HasSubstr("mismatch in kernel"), HasSubstr("its values vary"))));
    }
  }
}

TEST(Log, LetsAUnitThatKeepsErringBeNamed) {
  if (deviceInfo().units < 4) GTEST_SKIP() << "two units have no referee";
  Session session({.fault = "kernel=take_slots,launch=all,unit=2,bit=0"});
  Varying work(session);
  EXPECT_THAT(
      [&] {
        work.launch("take_slots", {work.in, work.out, work.count});
        work.read(work.out);
      },
      ThrowsMessage<FaultDetected>(HasSubstr("unit 2 gives the same wrong answer")));
}

// The first log has 2^20 pages of seven values.
TEST(Log, ThatOverflowsListsItsLaunchAndGrowsForTheNext) {
  if (!deviceInfo().isCpu && deviceInfo().units < 16)
    GTEST_SKIP() << "the fake driver takes too long to fill a log";
  Session session;
  Varying work(session);
  const auto rounds = static_cast<uint32_t>((size_t{8} << 20) / work.items + 64);
  work.launch("draw_many", {work.count, work.out, rounds});
  work.launch("triple", {work.count});
  session.finish();
  work.launch("draw_many", {work.count, work.out, rounds});
  EXPECT_EQ(work.read(work.count).front(), size_t{4} * rounds * work.items);
  const RunRecord record = session.record();
  EXPECT_THAT(record.faults, testing::IsEmpty());
  EXPECT_EQ(record.protectedLaunches, 2);
  EXPECT_THAT(record.kernels,
              testing::Contains(testing::Field(&KernelRecord::unprotectedReason,
                                               testing::Optional(HasSubstr("overflowed")))));
}

TEST(Log, IsNotKeptUnderASchemeThatRunsTheKernelAsItIs) {
  Session session({.scheme = Scheme::Twice});
  Varying work(session);
  work.launch("take_slots", {work.in, work.out, work.count});
  EXPECT_EQ(work.slots(), work.inputsWithout(3));
  EXPECT_THAT(session.record().kernels.at(0).unprotectedReason,
              testing::Optional(HasSubstr("depends on the result")));
}

}  // namespace
}  // namespace test
}  // namespace twofold
