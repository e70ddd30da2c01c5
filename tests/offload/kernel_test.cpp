// What a kernel may hold, and what it may not.
#include <algorithm>
#include <cmath>
#include <map>

#include "offload/on_agent.h"
#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold::offload::test {
namespace {

using Kernels = OnAgent;

TEST_F(Kernels, EachItemOfAnOddRangeRunsOnce) {
  Queue queue(agent);
  const auto check = [&](auto range) {
    const auto [width, height, depth] = range.extents;
    FineVector<int> seen(width * height * depth + 1);
    parallel_for(queue, range, [out = seen.data()](auto item) {
      out[item.index()] += 1 + item.x() + 1000 * item.y() + 1000000 * item.z();
    }).wait();
    for (int64_t index = 0; index + 1 < std::ssize(seen); ++index) {
      ASSERT_EQ(seen[index], 1 + index % width + 1000 * (index / width % height) +
                                 1000000 * (index / width / height));
    }
    EXPECT_EQ(seen.back(), 0);
  };
  for (const int count : {0, 1, 257, 999}) check(Range(count));
  for (const auto& range : {Range(1, 1), Range(33, 9), Range(3, 401), Range(5, 0)}) check(range);
  check(Range(35, 5, 3));
}

int sumOfGroup(const GroupItem<2>& item, int value) {
  const std::span<int> partial = launchMemory<int>(item);
  const int local = item.localIndex();
  partial[local] = value;
  for (int half = static_cast<int>(partial.size()) / 2; half > 0; half /= 2) {
    item.barrier();
    if (local < half) partial[local] += partial[local + half];
  }
  item.barrier();
  return partial[0];
}

int fromNextItem(const GroupItem<2>& item, int value) {
  auto& values = groupMemory<std::array<int, 32>>(item);
  values[item.localIndex()] = value;
  item.barrier();
  return values[(item.localIndex() + 1) % values.size()];
}

TEST_F(Kernels, BarriersKeepVariablesAndShareMemory) {
  constexpr int kWidth = 13;
  constexpr int kHeight = 7;
  const FineVector<int> in = countingUpTo(kWidth * kHeight);
  FineVector<std::array<int, 3>> out(in.size());
  const auto kernel = [in = std::span(in), out = std::span(out)](auto item) {
    const int value = item.inRange() ? in[item.index()] : 0;
    int stack[5];
    for (int depth = 0; depth < 5; ++depth) stack[depth] = value * depth;
    const int sum = sumOfGroup(item, value);
    // Two calls, and so two arrays.
    const int secondNext = fromNextItem(item, fromNextItem(item, item.localIndex()));
    if (item.inRange()) out[item.index()] = {sum, stack[value % 5], secondNext};
  };
  for (const Scheme scheme : {Scheme::None, Scheme::Diverse}) {
    std::ranges::fill(out, std::array{0, 0, 0});
    Queue queue(agent, scheme);
    parallel_for(queue, Range(kWidth, kHeight).inGroupsOf(8, 4).withMemory(32 * sizeof(int)),
                 kernel)
        .wait();
    const auto groupOf = [](int index) {
      return std::pair(index % kWidth / 8, index / kWidth / 4);
    };
    std::map<std::pair<int, int>, int> sums;
    for (const int index : in) sums[groupOf(index)] += index;
    for (const int index : in) {
      const int local = index / kWidth % 4 * 8 + index % kWidth % 8;
      ASSERT_THAT(out[index],
                  ElementsAre(sums[groupOf(index)], index * (index % 5), (local + 2) % 32));
    }
  }
}

TEST_F(Kernels, ItemsThatPartAtABarrierAreAnError) {
  if (agent.isGpu()) GTEST_SKIP() << "only the CPU sees it";
  Queue queue(agent);
  const Future end = parallel_for(queue, Range(8).inGroupsOf(4), [](auto item) {
    if (item.x() != 6) item.barrier();
  });
  EXPECT_THAT([&] { end.wait(); }, ThrowsMessage<UsageError>(HasSubstr("group 1 of kernel")));
  EXPECT_THROW(queue.finish(), UsageError);
}

TEST_F(Kernels, ABranchForTheCpuMayDoAnything) {
  Queue queue(agent);
  const auto onGpu = makeFine<bool>();
  const Future end = parallel_for(queue, 1, [onGpu = onGpu.get()](int item) {
    if (!TWOFOLD_ON_GPU) throw std::out_of_range(std::to_string(item));
    *onGpu = true;
  });
  if (agent.isGpu()) {
    end.wait();
  } else {
    EXPECT_THROW(end.wait(), std::out_of_range);
  }
  EXPECT_EQ(*onGpu, agent.isGpu());
}

TEST_F(Kernels, AtomicsOfEveryScopeCount) {
  struct Totals {
    std::atomic<int> count;
    std::atomic<uint8_t> small;
    std::atomic<uint64_t> bits;
    std::array<unsigned, 4> bins;
    int least, greatest, winner, winners;
    float sum;
  };
  Queue queue(agent);
  CoarseMemory memory(agent);
  const auto totals = makeCoarse<Totals>(memory);
  queue.handToDevice(memory);
  parallel_for(queue, Range(200).inGroupsOf(50), [all = totals.get()](auto item) {
    auto& bins = groupMemory<unsigned[4]>(item);
    const int local = item.localIndex();
    if (local < 4) bins[local] = 0;
    item.barrier();
    atomically<Scope::Group>(bins[item % 3]).add(1);
    item.barrier();
    if (local < 4) atomically(all->bins[local]).add(bins[local]);
    all->count -= 2;
    ++all->small;
    all->bits.fetch_or(uint64_t{1} << item % 40, std::memory_order::release);
    atomically(all->least).min(50 - item);
    atomically<Scope::System>(all->greatest).max(50 - item);
    atomically(all->sum).add(0.5F);
    int nobody = 0;
    if (atomically(all->winner).compareExchange(nobody, item + 1)) atomically(all->winners).add(1);
  });
  queue.handToHost(memory);
  EXPECT_EQ(totals->count, -400);
  EXPECT_EQ(totals->small, 200);
  EXPECT_EQ(totals->bits, (uint64_t{1} << 40) - 1);
  EXPECT_THAT(totals->bins, ElementsAre(67, 67, 66, 0));
  EXPECT_EQ(totals->least, -149);
  EXPECT_EQ(totals->greatest, 50);
  EXPECT_EQ(totals->sum, 100);
  EXPECT_EQ(totals->winners, 1);
}

template <class T>
auto allOfCmath(T x) {
  using namespace std;
  const T y = x + T(1.5);
  int exponent = 0;
  int quotient = 0;
  T whole = 0;
  const auto as = [](auto value) { return static_cast<T>(value); };
  // clang-format off
  return array{
      acos(x), acosh(y), asin(x), asinh(x), atan(x), atan2(x, y), atanh(x), cbrt(x), ceil(y),
      copysign(x, -y), cos(y), cosh(x), erf(x), erfc(x), exp(x), exp2(x), expm1(x), abs(-x),
      fdim(y, x), floor(y), fma(x, y, x), fmax(x, y), fmin(x, y), fmod(y, x), frexp(y, &exponent),
      as(exponent), hypot(x, y), hypot(x, y, x), as(ilogb(x)), ldexp(x, exponent), lerp(x, y, x),
      lgamma(x), as(llrint(y)), as(llround(y)), log(x), log10(x), log1p(x), log2(x), logb(x),
      as(lrint(y)), as(lround(y)), modf(-y, &whole), whole, nearbyint(y), nextafter(x, y),
      pow(y, x), remainder(y, x), remquo(y, x, &quotient), as(quotient % 8), rint(y), round(y),
      scalbn(x, exponent), sin(y), sinh(x), sqrt(x), tan(x), tanh(x), tgamma(x), trunc(y),
      as(isnan(sqrt(-x))), as(isinf(y / (x - x))), as(signbit(-x))};
  // clang-format on
}

TEST_F(Kernels, CmathAgreesWithTheHost) {
  Queue queue(agent);
  const auto check = [&]<class T>(FineVector<T> in) {
    FineVector<decltype(allOfCmath(T()))> out(in.size());
    parallel_for(queue, in.size(), [in = in.data(), out = out.data()](int item) {
      out[item] = allOfCmath(in[item]);
    }).wait();
    for (size_t item = 0; item < in.size(); ++item) {
      const auto expected = allOfCmath(in[item]);
      for (size_t index = 0; index < expected.size(); ++index) {
        EXPECT_NEAR(out[item][index], expected[index],
                    16 * std::numeric_limits<T>::epsilon() * std::abs(expected[index]))
            << "function " << index << " of " << in[item];
      }
    }
  };
  check(FineVector<float>{0.13F, 0.71F});
  check(FineVector<double>{0.13, 0.71});
}

constexpr std::array kPrimes{2, 3, 5, 7, 11, 13, 17, 19};

struct alignas(16) Colour {
  float red, green, blue, alpha;
};

Colour brighter(Colour colour, float gain) noexcept {
  try {
    return {colour.red * gain, colour.green * gain, colour.blue * gain, colour.alpha};
  } catch (...) {
    return {};
  }
}

TEST_F(Kernels, TheStandardLibraryAndConstantsWorkUnchanged) {
  using Map = std::map<int, int, std::less<>, FineAllocator<std::pair<const int, int>>>;
  const auto squares = makeFine<Map>();
  for (const int prime : kPrimes) (*squares)[prime] = prime * prime;
  FineVector<Colour> colours(20, {1, 2, 3, 4});
  const std::array gains{2.0F, 3.0F, 5.0F};
  Queue queue(agent);
  parallel_for(queue, 20, [=, squares = squares.get(), out = colours.data()](int item) {
    const auto found = squares->find(item);
    out[item] = brighter(out[item], gains[item % 3]);
    out[item].red = std::string_view(&"abcabd"[item % 6]) == "abd" ? 1 : 0;
    out[item].blue = static_cast<float>(found == squares->end() ? 0 : found->second);
    out[item].alpha = static_cast<float>(*std::ranges::lower_bound(kPrimes, item));
  }).wait();
  for (int item = 0; item < 20; ++item) {
    EXPECT_EQ(colours[item].red, item % 6 == 3 ? 1 : 0);
    EXPECT_EQ(colours[item].green, 2 * gains[item % 3]);
    EXPECT_EQ(colours[item].blue, squares->contains(item) ? item * item : 0);
    EXPECT_EQ(colours[item].alpha, *std::ranges::lower_bound(kPrimes, item));
  }
}

TEST_F(Kernels, APointerInMemoryMayLeadToTheItemsOwnVariable) {
  FineVector<int> numbers = countingUpTo(4);
  Queue queue(agent);
  parallel_for(queue, 4, [all = numbers.data()](int item) {
    int own = 100;
    const std::array<int*, 4> choices{&own, all + item, all + item, &own};
    *choices[all[item]] += 10;
    all[item] += own;
  }).wait();
  EXPECT_THAT(numbers, ElementsAre(110, 111, 112, 113));
}

TEST_F(Kernels, WhatNoGpuCanRunIsACompileErrorWithTheCallChain) {
  if (agent.isGpu()) GTEST_SKIP() << "it is the same for every agent";
  const std::string source = SOURCE_DIRECTORY;
  const SubprocessResult result =
      run({{CXX_COMPILER, "-std=c++20", "-DTWOFOLD_OFFLOAD", "-I" + source + "/include", "-g",
            "-fpass-plugin=" + installedFile("lib/twofold-offload-plugin.so").string(),
            "-Rpass=twofold-offload", "-c", "-o/dev/null",
            source + "/tests/offload/refused_kernels.cc"}});
  EXPECT_EQ(result.status, 1);
  const std::string chain =
      "throws an exception\n"
      "  in checked\\(int\\) at [^\n]*:13\n"
      "  called from outer\\(int\\) at [^\n]*:17\n"
      "  called from the kernel at [^\n]*:31\n";
  const std::vector<std::string> errors{
      chain,
      "throws an exception\n  in std::array<int, 4ul>::at",
      "makes a virtual call\n  in the kernel",
      "calls through a function pointer",
      "takes a function pointer to 'outer\\(int\\)'",
      "calls 'elsewhere\\(int\\)', which is not defined in this file",
      "calls 'operator new\\(unsigned long\\)', which is not defined",
      "calls 'depth\\(int\\)' recursively",
      "uses the variable 'counter'",
      "uses long double",
      "holds inline assembly",
      "has 65536 bytes of fixed group memory"};
  for (const std::string& error : errors)
    EXPECT_THAT(result.errors, testing::ContainsRegex("error: a kernel " + error));
  EXPECT_THAT(result.errors, HasSubstr(formatted("\n{} errors generated", errors.size())));
}

}  // namespace
}  // namespace twofold::offload::test
