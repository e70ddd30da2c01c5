// Queues, futures, signals, calls to the host, and memory.
#include <future>
#include <list>
#include <random>

#include "offload/on_agent.h"

namespace twofold::offload::test {
namespace {

using namespace std::chrono_literals;
using Queues = OnAgent;

struct Affine {
  void operator()(int item) const { numbers[item] = numbers[item] * factor + step; }

  int* numbers;
  int factor, step;
};

Future update(Queue& queue, std::span<int> numbers, int factor, int step) {
  return parallel_for(queue, numbers.size(), Affine{numbers.data(), factor, step}, "affine");
}

TEST_F(Queues, AgentsDescribeThemselves) {
  EXPECT_THAT(Agent::all(), testing::Contains(agent));
  EXPECT_EQ(Agent::all().back(), Agent::preferred());
  EXPECT_THAT(agent.name(), HasSubstr(agent.isGpu() ? "CUDA" : "CPU"));
  EXPECT_GE(agent.units(), 1U);
}

TEST_F(Queues, ThenRunsAfterTheWorkAndPassesErrorsOn) {
  FineVector<int> numbers(300, 1);
  Queue queue(agent);
  int seen = 0;
  const Future launched = update(queue, numbers, 3, 4);
  const Future read = launched.then([&] { seen = numbers.back(); });
  const Future failed = read.then([] { throw std::logic_error("mine"); }).then([&] { seen = 0; });
  EXPECT_THROW(failed.wait(), std::logic_error);
  EXPECT_TRUE(launched.ready() && read.ready() && failed.ready() && Future().ready());
  EXPECT_EQ(seen, 7);
  Future().then([&] { ++seen; }).wait();
  EXPECT_EQ(seen, 8);
}

TEST_F(Queues, AFutureOutlivesItsQueue) {
  FineVector<int> numbers(10, 1);
  Future end;
  {
    Queue queue(agent);
    end = update(queue, numbers, 2, 0);
  }
  EXPECT_TRUE(end.ready());
  end.then([&] { ++numbers[0]; }).wait();
  EXPECT_EQ(numbers[0], 3);
}

TEST_F(Queues, WorkAlternatesBetweenQueuesOfAnyKind) {
  FineVector<int> numbers(500, 0);
  std::array queues{Queue(agent), Queue(agent), Queue(Agent::cpu()), Queue(agent, Scheme::Diverse)};
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  Future last;
  int expected = 0;
  for (int step = 0; step < 24; ++step) {
    Queue& queue = queues[random() % queues.size()];
    queue.after(last);
    last = update(queue, numbers, -2, step);
    expected = expected * -2 + step;
  }
  last.wait();
  EXPECT_THAT(numbers, Each(expected));
  EXPECT_THAT(queues.back().record().faults, testing::IsEmpty());
}

TEST_F(Queues, ThreadsShareAQueue) {
  FineVector<int> numbers(64, 0);
  Queue queue(agent);
  const auto submit = [&] {
    for (int count = 0; count < 20; ++count) update(queue, numbers, 1, 1).wait();
  };
  const std::future other = std::async(std::launch::async, submit);
  submit();
  other.wait();
  EXPECT_THAT(numbers, Each(40));
}

Future answerSignal(Queue& queue, Signal* asked, Signal* answered, int* number,
                    std::chrono::nanoseconds timeout) {
  return parallel_for(queue, 1, [=](int /*item*/) {
    answered->add();
    *number = asked->waitFor(2, timeout) ? *number + 1 : -1;
    answered->add();
  });
}

TEST_F(Queues, AKernelAndTheHostSignalEachOther) {
  const auto asked = makeFine<Signal>();
  const auto answered = makeFine<Signal>();
  const auto number = makeFine<int>();
  std::future host = std::async(std::launch::async, [&] {
    if (!answered->waitFor(1, kPatience)) return 0;
    *number = 41;
    asked->add(2);
    answered->add(10);
    return answered->waitFor(12, kPatience) ? *number : 0;
  });
  Queue queue(agent);
  answerSignal(queue, asked.get(), answered.get(), number.get(), kPatience).wait();
  EXPECT_EQ(host.get(), 42);
  EXPECT_EQ(answered->value(), 12U);

  const auto never = makeFine<Signal>();
  answerSignal(queue, never.get(), answered.get(), number.get(), 2ms).wait();
  EXPECT_EQ(*number, -1);
}

TEST_F(Queues, AFutureCoversNoLaterWork) {
  if (environmentValue("FAKE_CUDA_PTXAS"))
    GTEST_SKIP() << "the fake driver runs each launch at once";
  const auto asked = makeFine<Signal>();
  const auto answered = makeFine<Signal>();
  FineVector<int> numbers(2, 1);
  Queue queue(agent);
  Queue other(agent);
  update(other, {}, 0, 0);
  const Future first = update(queue, numbers, 1, 1);
  const Future waiting =
      answerSignal(queue, asked.get(), answered.get(), numbers.data(), kPatience);
  other.after(waiting);
  const Future behind = update(other, numbers, 10, 0);
  first.wait();
  EXPECT_FALSE(waiting.ready() || behind.ready());
  asked->add(2);
  behind.wait();
  EXPECT_THAT(numbers, ElementsAre(30, 20));
}

using Scale = HostFunction<double(int, float)>;

void callFromEachItem(Agent agent, Scale* function, std::span<double> results) {
  Queue queue(agent);
  parallel_for(queue, results.size(), [=](int item) {
    results[item] = function->call(item, 0.5F).value_or(-1);
  }).wait();
}

TEST_F(Queues, KernelsCallTheHost) {
  int calls = 0;
  const auto function = makeFine<Scale>(
      [&](int number, float factor) {
        ++calls;
        return number == 7 ? throw std::domain_error("seven") : number * double{factor};
      },
      kPatience);
  FineVector<double> results(150);
  callFromEachItem(agent, function.get(), results);
  EXPECT_EQ(calls, 150);
  for (int item = 0; item < 150; ++item) EXPECT_EQ(results[item], item == 7 ? -1 : item / 2.0);
  EXPECT_THROW(std::rethrow_exception(function->firstError()), std::domain_error);
}

TEST_F(Queues, TheGpuGivesUpOnAHostThatDoesNotAnswer) {
  if (!agent.isGpu()) GTEST_SKIP() << "the CPU makes the call itself";
  std::promise<void> release;
  const auto function = makeFine<Scale>(
      [released = release.get_future().share()](int /*number*/, float /*factor*/) {
        released.wait();
        return 1.0;
      },
      2ms);
  FineVector<double> results(70);
  callFromEachItem(agent, function.get(), results);
  release.set_value();
  EXPECT_THAT(results, Each(-1));
}

TEST_F(Queues, CoarseMemoryChangesHandsExplicitly) {
  Queue queue(agent);
  CoarseMemory memory(agent);
  CoarseVector<int> small(10, 1, memory);
  // More than is copied at a time.
  CoarseVector<int> large(1'100'000, 2, memory);
  EXPECT_THAT([&] { update(queue, small, 1, 1); },
              ThrowsMessage<UsageError>(HasSubstr("call handToDevice")));
  queue.handToDevice(memory);
  EXPECT_THROW(small.reserve(100), UsageError);
  update(queue, small, 5, 0);
  update(queue, std::span(large).last(3), 5, 0);
  if (agent.isGpu()) {
    Queue onCpu(Agent::cpu());
    EXPECT_THAT([&] { update(onCpu, small, 1, 1); },
                ThrowsMessage<UsageError>(HasSubstr("call handToHost")));
    EXPECT_THROW(onCpu.handToHost(memory), UsageError);
    queue.finish();
    EXPECT_THAT(small, Each(1));
  }
  queue.handToHost(memory);
  EXPECT_THAT(small, Each(5));
  EXPECT_THAT(std::span(large).last(4), ElementsAre(2, 10, 10, 10));
}

TEST_F(Queues, AHandOverLosesNoWriteOfTheHost) {
  Queue queue(agent, Scheme::Diverse);
  CoarseMemory memory(agent);
  CoarseVector<int> numbers(100, memory);
  queue.handToDevice(memory);
  numbers[7] = 42;
  if (agent.isGpu()) {
    EXPECT_THAT([&] { queue.handToHost(memory); },
                ThrowsMessage<UsageError>(HasSubstr("the host wrote")));
  }
  queue.handToHost(memory, agent.isGpu() ? Contents::Discard : Contents::Keep);
  EXPECT_EQ(numbers[7], 42);
}

TEST_F(Queues, CopiesAreOrderedWithKernels) {
  Queue queue(agent, Scheme::Diverse);
  CoarseMemory memory(agent);
  CoarseVector<int> device(100, memory);
  const FineVector<int> in = countingUpTo(100);
  std::vector<int> out(100);
  const size_t bytes = 100 * sizeof(int);
  EXPECT_THROW(queue.copy(device.data(), in.data(), bytes), UsageError);
  queue.handToDevice(memory, Contents::Discard);
  for (const int step : {1, 2}) {
    queue.copy(device.data(), in.data(), bytes);
    update(queue, device, 2, step);
    queue.copy(out.data(), device.data(), bytes).wait();
    EXPECT_EQ(out.back(), 198 + step);
  }
  EXPECT_THROW(queue.copy(device.data(), in.data(), 2 * bytes), UsageError);
  EXPECT_THROW(queue.copy(device.data(), device.data() + 1, 8), UsageError);
  EXPECT_THAT(queue.record().faults, testing::IsEmpty());
}

TEST_F(Queues, ACopyTakesRowsAndAnEmptyOneKeepsItsPlaceInTheOrder) {
  Queue queue(agent, {.fault = "bit=3", .onMismatch = Policy::Stop});
  FineVector<int> numbers = countingUpTo(8);
  std::vector<int> out(5, -1);
  queue.copy(out.data(), numbers.data(), 8, {.count = 2, .toStride = 12, .fromStride = 24}).wait();
  EXPECT_THAT(out, ElementsAre(0, 1, -1, 6, 7));
  EXPECT_THROW(queue.copy(out.data(), numbers.data(), 8, {2, 4, 8}), UsageError);
  EXPECT_THROW(queue.copy(out.data(), numbers.data(), 8, {2, 8, 64}), UsageError);

  if (agent.units() < 2) GTEST_SKIP() << "twins need two cores";
  update(queue, numbers, 2, 1);
  EXPECT_THROW(queue.copy(nullptr, nullptr, 0).wait(), FaultDetected);
}

TEST_F(Queues, AllocationsAreAlignedAndApart) {
  CoarseMemory memory(agent);
  const auto churn = [](auto allocator) {
    std::minstd_rand random(2);  // NOLINT(bugprone-random-generator-seed)
    std::list<std::vector<char, decltype(allocator)>> arrays;
    for (int step = 0; step < 300; ++step) {
      const size_t bytes = 1 + random() % (size_t{1} << random() % 17);
      const auto start = reinterpret_cast<uintptr_t>(
          arrays.emplace_back(bytes, static_cast<char>(bytes), allocator).data());
      EXPECT_EQ(start % (bytes < 256 ? 16 : 256), 0U);
      if (random() % 3 == 0) arrays.pop_front();
    }
    for (const auto& array : arrays)
      EXPECT_EQ(std::ranges::count(array, static_cast<char>(array.size())), std::ssize(array));
    EXPECT_THROW(allocator.allocate(SIZE_MAX), std::bad_alloc);
  };
  churn(FineAllocator<char>());
  churn(CoarseAllocator<char>(memory));
}

TEST_F(Queues, APointerThatTheGpuCannotReachIsRefused) {
  if (!agent.isGpu()) GTEST_SKIP() << "the CPU reaches all memory";
  Queue queue(agent);
  std::vector<int> ordinary(4);
  int onStack = 0;
  const auto unreachable = ThrowsMessage<UsageError>(HasSubstr("that the GPU cannot reach"));
  EXPECT_THAT([&] { update(queue, ordinary, 1, 1); }, unreachable);
  EXPECT_THAT([&] { parallel_for(queue, 1, [&](int item) { onStack = item; }); }, unreachable);
  // One that it only carries along does no harm.
  FineVector<int> numbers(4);
  const std::pair pointers(ordinary.data(), numbers.data());
  parallel_for(queue, 4, [=](int item) { pointers.second[item] = 1; }).wait();
  EXPECT_THAT(numbers, Each(1));
}

TEST_F(Queues, ImpossibleLaunchesAreRefusedAndLeaveTheQueueUsable) {
  Queue queue(agent);
  const auto refuses = [&](auto range, const std::string& text) {
    EXPECT_THAT([&] { parallel_for(queue, range, [](auto /*item*/) {}, "a name!"); },
                ThrowsMessage<UsageError>(HasSubstr("kernel a_name_ " + text)));
  };
  refuses(Range(1, -1), "has -1 items in y");
  refuses(Range(int64_t{1} << 32, 1), "has 4294967296 items in x");
  refuses(Range(kMaxExtent, kMaxExtent), "has more than 2^60");
  refuses(Range(8, 8).inGroupsOf(0, 1), "has groups of 0 x 1 x 1");
  refuses(Range(8, 8).inGroupsOf(64, 32), "has groups of 64 x 32 x 1");
  refuses(Range(8, 8).inGroupsOf(8, 8).withMemory(SIZE_MAX), "asks for");
  if (agent.isGpu()) {
    refuses(Range(1, 600000), "has 600000 items in y, and the GPU takes 524280");
    refuses(Range(8, 8).inGroupsOf(8, 8).withMemory(500000), "asks for 500000 bytes");
  }
  FineVector<int> numbers(1, 1);
  update(queue, numbers, 1, 1).wait();
  EXPECT_EQ(numbers[0], 2);
}

}  // namespace
}  // namespace twofold::offload::test
