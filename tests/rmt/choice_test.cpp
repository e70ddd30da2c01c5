// Schemes that are chosen by a kernel's name, or by timing.
#include "own_cache.h"
#include "rmt/work.h"
#include "runtime/config/schemes.h"
#include "runtime/kernels/scheme_timings.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(Rules, MatchEveryNameOfAKernel) {
  const std::string symbol = "_ZN4blas6detail4gemmIfEEvPT_";
  for (const char* pattern :
       {"gemm", "gemm*", "detail::gemm", "blas::*", "*<float>", "_ZN4blas*", "[fg]e?m"})
    EXPECT_TRUE(kernelMatches(symbol, pattern)) << pattern;
  for (const char* pattern : {"gem", "emm", "blas", "Gemm", "*<double>", "["})
    EXPECT_FALSE(kernelMatches(symbol, pattern)) << pattern;
}

TEST(Rules, TheFirstThatMatchesDecidesAndMirrorsStayRightBetweenSchemes) {
  Session session(
      {.scheme = Scheme::DiverseFull,
       .rules = {
           {"t*_where", Scheme::IntraLds}, {"trusts*", Scheme::None}, {"t*", Scheme::Twice}}});
  Work work = pairedWork(session);
  const Buffer between = session.createBuffer(work.out.size());
  for (const char* kernel : {"scale", "told_where", "two_halves", "trusts_its_warp"}) {
    work.launch(kernel, {work.in, between});
    work.launch("scale", {between, work.out});
  }
  EXPECT_EQ(work.read(work.out), work.after(2));
  EXPECT_THAT(schemesOf(session, "scale"), ElementsAre(Pair("diverse-full", 5)));
  EXPECT_THAT(schemesOf(session, "told_where"), ElementsAre(Pair("intra-lds", 1)));
  EXPECT_THAT(schemesOf(session, "two_halves"), ElementsAre(Pair("twice", 1)));
  const RunRecord record = session.record();
  EXPECT_THAT(record.kernels, testing::Contains(testing::Field(&KernelRecord::unprotectedReason,
                                                               "the configuration leaves it out")));
  EXPECT_THAT(record.faults, testing::IsEmpty());
}

TEST(Rules, AKernelThatHeedsNoHaltWaitsForTheVerdictsBeforeIt) {
  Session session({.fault = "kernel=told_where", .rules = {{"scale", Scheme::Twice}}});
  Work work = pairedWork(session);
  const Buffer between = session.createBuffer(work.out.size());
  work.launch("told_where", {work.in, between});
  work.launch("scale", {between, work.out});
  EXPECT_EQ(work.read(work.out), work.after(2));
  EXPECT_THAT(session.record().faults, ElementsAre(testing::Field(&FaultRecord::recovered, true)));
}

TEST(Rules, AnIntervalOfZeroIsRefused) {
  EXPECT_THROW(Session({.fpEvery = 0}), UsageError);
  EXPECT_THROW(Session({.rules = {{"k", Scheme::InterFp, {}, 0}}}), UsageError);
}

class Automatic : public testing::Test {
  OwnCache cache_;
};

TEST_F(Automatic, RemembersTheCandidateWithTheLeastTime) {
  const Cache cache([](const std::string& note) { FAIL() << note; });
  const std::map<Scheme, std::vector<double>> seconds{{Scheme::IntraPermute, {2, 2, 2}},
                                                      {Scheme::IntraLds, {9, 1.5, 3}},
                                                      {Scheme::Inter, {4, 4, 4}}};
  // A run of the program for each sample.
  for (size_t launch = 0; launch < 9; ++launch) {
    SchemeTimings timings(cache, "kernel", Coverage::BeforeCommit);
    const Scheme scheme = timings.untimed().value_or(Scheme::None);
    timings.add(scheme, seconds.at(scheme).at(launch % 3));
  }
  SchemeTimings timings(cache, "kernel", Coverage::BeforeCommit);
  EXPECT_EQ(timings.untimed(), std::nullopt);
  EXPECT_EQ(timings.cheapest(), Scheme::IntraLds);
  timings.exclude(Scheme::IntraLds);
  EXPECT_EQ(timings.cheapest(), Scheme::IntraPermute);
  EXPECT_EQ(SchemeTimings(cache, "another", Coverage::BeforeCommit).untimed(),
            Scheme::IntraPermute);
}

TEST_F(Automatic, TimesOnlyWhatMeetsTheCoverageAndThenKeepsToOne) {
  const auto run = [](Coverage coverage, const char* kernel, int launches) {
    Session session({.scheme = Scheme::Automatic, .coverage = coverage});
    Work work = pairedWork(session);
    for (int launch = 0; launch < launches; ++launch) work.launch(kernel, {work.in, work.out});
    EXPECT_EQ(work.read(work.out), work.after(1));
    return schemesOf(session, kernel);
  };
  EXPECT_THAT(run(Coverage::Permanent, "scale", 6),
              ElementsAre(Pair("diverse", 3), Pair("diverse-full", 3)));
  EXPECT_THAT(run(Coverage::Permanent, "scale", 5),
              ElementsAre(Pair(testing::StartsWith("diverse"), 5)));
  EXPECT_THAT(run(Coverage::BeforeCommit, "trusts_its_warp", 4), ElementsAre(Pair("diverse", 4)));
}

TEST_F(Automatic, TriesTheNextWhereTheRememberedOneCannotProtect) {
  Options options{.scheme = Scheme::Automatic, .coverage = Coverage::Transient};
  for (const int launches : {21, 2}) {
    Session session(options);
    Work work = pairedWork(session);
    for (int launch = 0; launch < launches; ++launch) work.launch("drain", {work.out, work.in});
    session.finish();
    EXPECT_EQ(session.record().protectedLaunches, launches);
    options.mirrorLimit = 1;
  }
}

}  // namespace
}  // namespace twofold::test
