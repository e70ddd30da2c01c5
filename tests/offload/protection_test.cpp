// Queues with a scheme.
#include <unordered_map>

#include "offload/on_agent.h"
#include "support/files.h"

namespace twofold::offload::test {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr int kCount = 1500;

class Protection : public OnAgent {
 protected:
  void SetUp() override {
    OnAgent::SetUp();
    if (agent.units() < 2) GTEST_SKIP() << "twins need two cores";
  }

  static void expectAllProtected(const Queue& queue, uint64_t launches) {
    const RunRecord record = queue.record();
    EXPECT_EQ(record.protectedLaunches, launches);
    EXPECT_THAT(record.faults, IsEmpty());
    for (const KernelRecord& kernel : record.kernels)
      EXPECT_EQ(kernel.unprotectedReason, std::nullopt);
  }

  static std::string onlyReason(const Queue& queue) {
    const RunRecord record = queue.record();
    EXPECT_EQ(record.unprotectedLaunches, 1U);
    for (const KernelRecord& kernel : record.kernels) {
      if (kernel.unprotectedReason) return *kernel.unprotectedReason;
    }
    return "";
  }
};

Future triple(Queue& queue, std::span<const int> in, std::span<int> out) {
  return parallel_for(queue, in.size(), [=](int item) { out[item] = 3 * in[item]; }, "triple");
}

TEST_F(Protection, SchemesGiveTheSameResultsInBothKindsOfMemory) {
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::Twice,
                              Scheme::IntraPermute, Scheme::InterFp}) {
    SCOPED_TRACE(static_cast<int>(scheme));
    Queue queue(agent, scheme);
    CoarseMemory memory(agent);
    CoarseVector<int> coarse(kCount, memory);
    FineVector<int> fine = countingUpTo(kCount);
    queue.handToDevice(memory);
    triple(queue, fine, coarse);
    triple(queue, coarse, coarse);
    triple(queue, coarse, fine).wait();
    ++fine[1];
    triple(queue, fine, fine).wait();
    EXPECT_THAT(std::span(fine).first(3), ElementsAre(0, 84, 162));
    EXPECT_EQ(fine.back(), 81 * (kCount - 1));
    expectAllProtected(queue, 4);
  }
}

TEST_F(Protection, ABundleHoldsForAQueueWhateverOthersHaveLaunched) {
  if (!agent.isGpu()) GTEST_SKIP() << "kernels for the CPU are part of the program";
  const TemporaryDirectory directory;
  const std::string frozen = directory.path() / "frozen";
  const std::string deployed = directory.path() / "deployed";
  FineVector<int> numbers = countingUpTo(kCount);
  const auto clear = [&](Queue& queue) {
    parallel_for(queue, 1, [first = numbers.data()](int item) { first[item] = 0; }).wait();
  };
  Queue plain(agent);
  triple(plain, numbers, numbers).wait();
  clear(plain);
  Queue freezing(agent, {.bundle = frozen, .freeze = true});
  triple(freezing, numbers, numbers).wait();

  std::filesystem::copy(frozen, deployed);
  Queue queue(agent, {.bundle = deployed});
  triple(queue, numbers, numbers).wait();
  EXPECT_EQ(numbers[1], 27);
  expectAllProtected(queue, 1);
  Queue bare(agent, {.scheme = Scheme::None, .bundle = deployed});
  EXPECT_THAT([&] { clear(bare); }, ThrowsMessage<Error>(HasSubstr("not in the bundle")));
}

TEST_F(Protection, TwinsRunOnDisjointUnits) {
  Queue queue(agent, Scheme::Diverse);
  FineVector<int> numbers = countingUpTo(kCount);
  triple(queue, numbers, numbers).wait();
  const ReplicaUnits units = queue.record().kernels.at(0).units;
  ASSERT_THAT(units, Each(testing::Not(IsEmpty())));
  EXPECT_EQ(std::ranges::find_first_of(units[0], units[1]), units[0].end());
}

TEST_F(Protection, AFlipInEitherTwinIsRecovered) {
  for (const std::string replica : {"0", "1"}) {
    int told = 0;
    Queue queue(agent, {.fault = "kernel=triple,launch=2,bit=9,replica=" + replica,
                        .checkpoint = true,
                        .onFault = [&](const FaultRecord& /*fault*/) { ++told; }});
    FineVector<int> numbers(kCount, 1);
    for (int launch = 0; launch < 3; ++launch) triple(queue, numbers, numbers);
    queue.finish();
    EXPECT_THAT(numbers, Each(27));
    const RunRecord record = queue.record();
    ASSERT_THAT(record.faults, SizeIs(1));
    EXPECT_TRUE(record.faults[0].recovered);
    EXPECT_EQ(record.faults[0].kernel, "triple");
    EXPECT_EQ(record.faults[0].launch, 2U);
    EXPECT_EQ(told, 1);
  }
}

TEST_F(Protection, AFaultThatIsNotRecoveredFailsAllThatFollows) {
  FineVector<int> numbers(kCount);
  Queue sound(agent, Scheme::Diverse);
  triple(sound, numbers, numbers).wait();
  // The GPU cannot go back under that scheme, and the CPU's twins disagree each time.
  const uint32_t unit = sound.record().kernels.at(0).units[0].at(0);
  const std::string lasting = agent.isGpu() ? "bit=3" : formatted("launch=all,unit={}", unit);
  for (const Options& options :
       {Options{.fault = "bit=3", .onMismatch = Policy::Stop},
        Options{.scheme = agent.isGpu() ? Scheme::Twice : Scheme::Diverse, .fault = lasting}}) {
    Queue queue(agent, options);
    Queue next(agent);
    const Future end = triple(queue, numbers, numbers);
    bool wentOn = false;
    next.after(end);
    EXPECT_THROW(end.then([&] { wentOn = true; }).wait(), FaultDetected);
    EXPECT_THROW(end.wait(), FaultDetected);
    EXPECT_THROW(triple(queue, numbers, numbers).wait(), FaultDetected);
    EXPECT_THROW(next.finish(), FaultDetected);
    EXPECT_FALSE(wentOn);
    EXPECT_FALSE(queue.record().faults.at(0).recovered);
  }
}

class CpuTwins : public Protection {
 protected:
  void SetUp() override {
    Protection::SetUp();
    if (!IsSkipped() && agent.isGpu()) GTEST_SKIP() << "twins are for the CPU";
  }

  static void expectStop(const Queue& queue, const Future& end, const char* cause) {
    EXPECT_THAT([&] { end.wait(); }, ThrowsMessage<FaultDetected>(HasSubstr(cause)));
    ASSERT_THAT(queue.record().faults, SizeIs(1));
    EXPECT_FALSE(queue.record().faults[0].recovered);
  }
};

// The twins neither log nor undo this write, so to them it is a fault in the memory.
template <class T>
void damage(T* place, T value) {
  if (!TWOFOLD_ON_GPU) *static_cast<T*>(detail::twofoldWriting(place, 0)) = value;
}

TEST_F(CpuTwins, AnInputThatChangesBetweenThemIsNotRecovered) {
  Queue queue(agent, Scheme::Diverse);
  FineVector<uint64_t> data{5, 0};
  expectStop(queue,
             parallel_for(queue, 1,
                          [data = data.data()](int /*item*/) {
                            data[1] = data[0];
                            damage(data, 5 | uint64_t{1} << 63);
                          }),
             "an input is damaged");
}

TEST_F(CpuTwins, NorIsOneThatIsCopiedInBulk) {
  using Block = std::array<int, 100>;
  Queue queue(agent, Scheme::Diverse);
  FineVector<Block> data(2);
  expectStop(queue,
             parallel_for(queue, 1,
                          [data = data.data()](int /*item*/) {
                            data[1] = data[0];
                            damage(&data[0][77], 1);
                          }),
             "an input is damaged");
}

TEST_F(CpuTwins, AWriteToAnotherAddressIsNotRecovered) {
  Queue queue(agent, Scheme::Diverse);
  FineVector<int> data{1, 0, 0};
  expectStop(queue,
             parallel_for(queue, 1,
                          [data = data.data()](int /*item*/) {
                            data[data[0]] = 7;
                            damage(data, 2);
                          }),
             "different addresses");
}

TEST_F(CpuTwins, AnErrorDuringTheRecoveryIsStillAFault) {
  Queue queue(agent, {.onFault = [](const FaultRecord& /*fault*/) { throw UsageError("busy"); }});
  FineVector<int> data(2);
  expectStop(queue,
             parallel_for(queue, Range(2).inGroupsOf(2),
                          [runs = data.data()](auto item) {
                            if (item == 0) {
                              damage(runs, *runs + 1);
                              runs[1] = *runs;
                            }
                            if (item == 0 || *runs < 3) item.barrier();
                          }),
             "ended with an error");
}

// As in a search, where whoever finds a cell first marks it.
TEST_F(CpuTwins, ARaceToWriteOneValueRaisesNoAlarmAndLosesNoWrite) {
  constexpr int kCells = 20'000;
  constexpr int kLaunches = 20;
  Queue queue(agent, Scheme::Diverse);
  for (int launch = 0; launch < kLaunches; ++launch) {
    FineVector<int> seen(kCells);
    FineVector<int> costs(kCells);
    FineVector<int> any(1);
    parallel_for(queue, 8 * kCells,
                 [seen = seen.data(), costs = costs.data(), any = any.data()](int item) {
                   const int cell = item * 7 % kCells;
                   if (seen[cell] != 0) return;
                   costs[cell] = cell + 1;
                   seen[cell] = *any = 1;
                 })
        .wait();
    for (int cell = 0; cell < kCells; ++cell) ASSERT_EQ(costs[cell], cell + 1);
    ASSERT_THAT(seen, Each(1));
    ASSERT_EQ(any[0], 1);
  }
  expectAllProtected(queue, kLaunches);
}

TEST_F(CpuTwins, ARecoveryNamesItsEvidence) {
  FaultRecord told;
  Queue queue(agent,
              {.fault = "bit=3", .onFault = [&](const FaultRecord& fault) { told = fault; }});
  FineVector<int> numbers(kCount, 1);
  triple(queue, numbers, numbers).wait();
  EXPECT_THAT(numbers, Each(3));
  EXPECT_THAT(told.evidence, ElementsAre("loads"));
}

TEST_F(Protection, ContainersAreFollowedAndUnprotectedWritesRaiseNoAlarm) {
  using Map = std::unordered_map<int, int, std::hash<int>, std::equal_to<>,
                                 CoarseAllocator<std::pair<const int, int>>>;
  Queue checked(agent, Scheme::Diverse);
  Queue plain(agent);
  CoarseMemory nodes(agent);
  CoarseMemory head(agent);
  const auto map = makeCoarse<Map>(head, nodes);
  for (int key = 0; key < 300; key += 2) (*map)[key] = key;
  for (CoarseMemory* memory : {&nodes, &head}) checked.handToDevice(*memory);
  for (Queue* queue : {&checked, &plain, &checked}) {
    parallel_for(*queue, 300, [map = map.get()](int key) {
      if (const auto found = map->find(key); found != map->end()) found->second *= 2;
    }).wait();
  }
  for (CoarseMemory* memory : {&nodes, &head}) checked.handToHost(*memory);
  for (const auto& [key, value] : *map) ASSERT_EQ(value, 8 * key);
  expectAllProtected(checked, 2);
}

TEST_F(Protection, FineMemoryBehindAPointerInCoarseMemoryIsNeverWrittenTwice) {
  Queue queue(agent, Scheme::Diverse);
  FineVector<int> numbers(kCount, 1);
  CoarseMemory memory(agent);
  const auto pointer = makeCoarse<int*>(memory, numbers.data());
  queue.handToDevice(memory);
  const Future end =
      parallel_for(queue, kCount, [pointer = pointer.get()](int item) { (*pointer)[item] *= 3; });
  end.wait();
  EXPECT_THAT(numbers, Each(3));
  if (!agent.isGpu()) return expectAllProtected(queue, 1);
  EXPECT_THAT(onlyReason(queue), HasSubstr("followed a pointer"));
}

TEST_F(Protection, AHistogramCountsOnceAlsoAfterAFault) {
  Queue queue(agent, {.fault = "launch=2", .checkpoint = true});
  FineVector<int> bins(4);
  const auto sum = makeFine<float>();
  for (int launch = 0; launch < 2; ++launch) {
    parallel_for(queue, Range(512).inGroupsOf(64), [all = bins.data(), sum = sum.get()](auto item) {
      auto& own = groupMemory<int[4]>(item);
      const int local = item.localIndex();
      if (local < 4) own[local] = 0;
      item.barrier();
      atomically<Scope::Group>(own[item % 4]).add(1);
      item.barrier();
      if (local < 4) std::atomic_ref(all[local]).fetch_add(own[local], std::memory_order::relaxed);
      atomically(*sum).add(0.25F);
    });
  }
  queue.finish();
  EXPECT_THAT(bins, Each(256));
  EXPECT_EQ(*sum, 256);
  EXPECT_EQ(queue.record().protectedLaunches, 2U);
  EXPECT_THAT(queue.record().faults, SizeIs(1));
}

TEST_F(Protection, AnItemReadsWhatItsOwnAtomicLeft) {
  Queue queue(agent, Scheme::Diverse);
  FineVector<int> counts = countingUpTo(100);
  FineVector<int> copies(100);
  parallel_for(queue, 100, [counts = counts.data(), copies = copies.data()](int item) {
    atomically(counts[item]).add(5);
    copies[item] = counts[item];
    atomically(counts[item]).add(5);
  }).wait();
  for (int item = 0; item < 100; ++item)
    ASSERT_THAT((std::array{copies[item], counts[item]}), ElementsAre(item + 5, item + 10));
  EXPECT_THAT(queue.record().faults, IsEmpty());
}

TEST_F(Protection, PaddingRaisesNoAlarm) {
  struct Padded {
    char letter;
    double number;
    std::array<char, 40> unused;
  };
  Queue queue(agent, Scheme::Diverse);
  FineVector<Padded> out(kCount);
  parallel_for(queue, kCount, [out = out.data()](int item) {
    Padded own;
    own.letter = 'a';
    own.number = item;
    own.unused[item % 40] = 'b';
    out[item] = own;
  }).wait();
  EXPECT_EQ(out.back().number, kCount - 1);
  expectAllProtected(queue, 1);
}

TEST_F(Protection, AKernelThatUsesAnAtomicsResultIsLoggedOnTheGpuAndListedOnTheCpu) {
  Queue queue(agent, Scheme::Diverse);
  const auto next = makeFine<std::atomic<int>>();
  FineVector<int> tickets(100);
  parallel_for(queue, 100, [next = next.get(), out = tickets.data()](int /*item*/) {
    out[(*next)++] = 1;
  }).wait();
  EXPECT_THAT(tickets, Each(1));
  if (agent.isGpu()) return expectAllProtected(queue, 1);
  EXPECT_THAT(onlyReason(queue), HasSubstr("result"));
}

TEST_F(Protection, AHostFunctionIsCalledOnce) {
  Queue queue(agent, Scheme::Diverse);
  int sum = 0;
  const auto note = makeFine<HostFunction<void(int)>>([&](int item) { sum += item; }, kPatience);
  parallel_for(queue, 10, [note = note.get()](int item) { std::ignore = note->call(item); }).wait();
  EXPECT_EQ(sum, 45);
  EXPECT_NE(onlyReason(queue), "");
}

TEST_F(Protection, KernelsThatUseASignalRunOnce) {
  const auto signal = makeFine<Signal>();
  const auto seen = makeFine<uint64_t>();
  Queue adding(agent, Scheme::Diverse);
  parallel_for(adding, 10, [signal = signal.get()](int /*item*/) { signal->add(); }).wait();
  Queue reading(agent, Scheme::Diverse);
  parallel_for(reading, 1, [signal = signal.get(), seen = seen.get()](int /*item*/) {
    *seen = signal->value();
  }).wait();
  EXPECT_EQ(*seen, 10U);
  EXPECT_THAT(onlyReason(adding), HasSubstr("may change between"));
  EXPECT_THAT(onlyReason(reading), HasSubstr("may change between"));
}

TEST_F(Protection, ARuleLeavesAKernelOut) {
  Queue queue(agent, Options{.rules = {{"tri*", Scheme::None}}});
  FineVector<int> numbers(10, 1);
  triple(queue, numbers, numbers).wait();
  EXPECT_THAT(numbers, Each(3));
  EXPECT_EQ(onlyReason(queue), "the configuration leaves it out");
}

}  // namespace
}  // namespace twofold::offload::test
