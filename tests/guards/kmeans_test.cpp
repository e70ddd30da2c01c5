// The k-means example: its reader, its result and its experiment.
#include <gmock/gmock.h>

#include "kmeans/read_points.h"
#include "kmeans/reference.h"
#include "kmeans/views.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold::kmeans {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ReadPoints, TakesFilesAsPeopleSaveThem) {
  for (const char* text : {
           "1.5,-2\n0.25,30\n4,5\n",
           "\xEF\xBB\xBFx,y\r\n\r\n1.5, -2\r\n0.25, 3e1\r\n,\r\n4, +5",
           "sep=;\nMeasurements\nx;y;\n1,5;-2;\n0,25;30;\n4;5;\n",
           "\"1,5\",\"-2\"\r\"0,25\",\"30\"\r\"4\",\"5\"\r",
           "x\ty\tkind\n1,5\t-2\ta b\n0,25\t30\tc\n4\t5\td\n",
           ",x,y,kind\n0,1.5,-2,\"a, b\"\n1,0.25,30,c\n2,4,5,d\n",
           ",0,1\n0,1.5,-2\n1,0.25,30\n2,4,5\n",
           "name,x,y\na,1.5,-2\nb,0.25,30\nSubtotal,1.75,28\nc,4,5\nGrand Total:,5.75,33\n",
           "x,y\n1.5,-2\n0.25,30\n4,5\nMean,11\n",
           "x,y,rating\n1.5,-2,average\n0.25,30,good\n4,5,average\n",
           "1 1.5 -2 \n2  0.25\t30 \n\n3 4 5 \n",
           "# Rodinia's\n1 1,5 -2\n2 0,25 30\n3 4 5\n",
       }) {
    const Points points = parsePoints(text, "a.csv").points;
    EXPECT_EQ(points.features, 2) << text;
    EXPECT_THAT(points.values, ElementsAre(1.5, -2, 0.25, 30, 4, 5)) << text;
  }
  EXPECT_THAT(parsePoints("1,7,a\n2,9,b\n", "a.csv").notes,
              ElementsAre(HasSubstr("column 1 numbers"), HasSubstr("column 3 holds text")));
}

TEST(ReadPoints, NamesTheLineAndTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"x,y\n", "a.csv has no line with numbers"},
           {"1,2\n\n3,4\n5\n", "line 4: it has 1 field, but line 1 has 2"},
           {"1,2\n3,\n5,6\n", "line 2: column 2 is empty"},
           {"1,2\n3,4x\n5,6\n", "line 2: '4x' in column 2 is not a plain number"},
           {"1,NA\n3,4\n5,6\n", "line 1: 'NA' in column 2 is not a number"},
           {"1,2\n#N/A,4\n5,6\n", "line 2: '#N/A' in column 1 is not a plain number"},
           {"1,2%\n3,4%\n", "line 1: '2%' in column 2 is not a plain number"},
           {"1,2\n3,nan\n", "line 2: 'nan' in column 2 is not a finite number"},
           {"1,2\n3,1e39\n", "line 2: '1e39' in column 2 is not a finite number"},
           {"1,2\n3,4\n5,\"6\n", "line 3: a quotation mark is not closed"},
           {"1,5;2\n1.200;3\n", "line 2: '1.200' in column 1 has another decimal mark"},
           {"1,200;2\n7;3\n", "line 1: '1,200' may be a fraction or thousands"},
           {"x\n1,5\n7,2\n", "line 2: it may be one number with a decimal comma"},
           {"land,2019,2020\nA,1.5,2.5\nB,8,9\n", "line 1: it looks like a heading of numbers"},
           {"Sales\n2021;2020\n30;41\n35;47\n", "line 2: it looks like a heading"},
           {"0,1,2\n0.5,1.5,2.5\n-1,0.5,3\n", "line 1: it looks like a heading"},
           {",10,20\n0,1.5,2\n1,3,4\n", "line 1: column 1 is empty; if line 1 is a heading"},
           {"a,1.5,2\nb,7,3\nc,2,9\nAll,10.5,14\n", "line 4: it is the sum of the lines above"},
           {"4 1.5\n9 2.5\n", "give --ids yes or --ids no"}}) {
    const std::string file = text;
    EXPECT_THAT([&] { parsePoints(file, "a.csv"); },
                testing::ThrowsMessage<UsageError>(HasSubstr(cause)));
  }
}

TEST(ReadPoints, OptionsSettleWhatTheFileLeavesOpen) {
  const auto values = [](const char* text, const ReadOptions& options) {
    return parsePoints(text, "a.csv", options).points.values;
  };
  EXPECT_THAT(values("1,250;2\n", {.decimalMark = ','}), ElementsAre(1.25, 2));
  for (const char* column : {"1,5\n7,25\n3\n", "x\n1,5\n7,25\n3\n", "\"x\"\n\"1,5\"\n7,25\n3"})
    EXPECT_THAT(values(column, {.decimalMark = ','}), ElementsAre(1.5, 7.25, 3)) << column;
  EXPECT_THAT(values("\"1,5\",2\n3,4\n7,6\n", {.decimalMark = ','}),
              ElementsAre(1.5, 2, 3, 4, 7, 6));
  EXPECT_THAT([&] { values("1,2,3\n", {.decimalMark = ','}); },
              testing::ThrowsMessage<UsageError>(HasSubstr("if its commas are decimal marks")));
  EXPECT_THAT(values("4 1.5\n9 2.5\n", {.hasIds = true}), ElementsAre(1.5, 2.5));
  EXPECT_THAT(values("1,7\n2,9\n", {.hasIds = false}), ElementsAre(1, 7, 2, 9));
  EXPECT_THAT(values("sum,2019,2020\nb,1,2\nc,5,3\n", {.allArePoints = true}),
              ElementsAre(2019, 2020, 1, 2, 5, 3));
  EXPECT_THAT(values("1990,2020\n1985,2011\n1999,2023\n", {}),
              ElementsAre(1990, 2020, 1985, 2011, 1999, 2023));
  EXPECT_THAT(values("x,y\n0,1\n7.5,8.5\n3,4\n", {}), ElementsAre(0, 1, 7.5, 8.5, 3, 4));
  EXPECT_THAT(values("2023,2024\n3,4\n", {.skippedLines = 1}), ElementsAre(3, 4));
}

TEST(KMeans, AgreesWithTheCpuForAnyShape) {
  Session session({.scheme = Scheme::None});
  const Stopping stopping{.mostIterations = 3};
  // Two groups; one feature; more than eight clusters; more features than work-items.
  for (const auto [count, features, clusters] :
       {std::array{2100U, 2U, 3U}, {9U, 1U, 2U}, {300U, 7U, 11U}, {40U, 300U, 2U}}) {
    const Points points = generatePoints(count, features, clusters, 2);
    KMeans kmeans(session, points, clusters);
    Guards guards = kmeans.guard({.set = GuardSet::Five});
    Clustering found = kmeans.run(guards, stopping);
    const Clustering reference = clusterOnHost(points, clusters, stopping);
    EXPECT_EQ(differenceBetween(points, found, reference), "") << count;
    EXPECT_EQ(found.iterations, reference.iterations);
    found.centres.back() += 0.01F;
    EXPECT_NE(differenceBetween(points, found, reference), "");
  }
  EXPECT_THROW(KMeans(session, generatePoints(3, 2, 1, 1), 4), UsageError);
  EXPECT_THROW(KMeans(session, generatePoints(3, 5000, 1, 1), 2), UsageError);
}

TEST(KMeans, GuardsCatchTheFaultsThatChangeItsResult) {
  const Points points = generatePoints(48, 3, 2, 1);
  const std::vector<Cell> cells = runExperiment(
      {.points = &points, .clusters = 2, .stopping = {.mostIterations = 2}, .faults = 3});
  ASSERT_EQ(cells.size(), 15);
  std::map<std::string, uint64_t> caught;
  uint64_t missedByTwo = 0;
  for (const Cell& cell : cells) {
    const auto& [two, five] = cell.guarded;
    EXPECT_EQ(cell.faults, 3);
    EXPECT_EQ(five.missed, 0) << cell.array;
    if (cell.array == "feature") EXPECT_EQ(two.caught + two.harmlessAlarms, cell.faults);
    caught[cell.array] += five.caught;
    missedByTwo += two.missed;
  }
  EXPECT_THAT(caught, testing::Each(testing::Pair(testing::_, testing::Gt(0))));
  EXPECT_GT(missedByTwo, 0);
  EXPECT_THAT(toSvg(cells),
              AllOf(HasSubstr("partial_new_centers_len"), HasSubstr("wrong, caught: ")));
}

TEST(KMeans, CoverageWeighsArraysByTheirBytesOrAlike) {
  const std::vector<Cell> cells{{"large", 900, 1, 10, 5, {{{.caught = 5}}}},
                                {"small", 100, 1, 20, 10, {{{.missed = 10}}}}};
  EXPECT_DOUBLE_EQ(*coverage(cells, 0, 1, Weighting::ByBytes), 0.9);
  EXPECT_DOUBLE_EQ(*coverage(cells, 0, 1, Weighting::ByArray), 0.5);
  EXPECT_FALSE(coverage(cells, 0, 2, Weighting::ByBytes));
}

SubprocessResult runProgram(const char* name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), installedFile(name));
  return run({.command = arguments});
}

TEST(KMeans, TheProgramClustersAFileAndProfilesItsArrays) {
  const TemporaryDirectory directory;
  const std::string file = directory.path() / "points.csv";
  const std::string record = directory.path() / "profile.json";
  replaceFile(file, "x;y\n0,5;1\n10;20\n1,5;3\n12;22\n");
  const SubprocessResult result = runProgram("bin/guarded-kmeans", {file, "-k", "2"});
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, AllOf(HasSubstr("cluster 0: 2 points at 1 2\n"),
                                   HasSubstr("cluster 1: 2 points at 11 21\n")));
  EXPECT_EQ(runProgram("bin/guarded-kmeans", {file, "-k", "5"}).status, 125);

  const std::string members = directory.path() / "members.txt";
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(runProgram("bin/guarded-kmeans", {file, "-k", "2", "--membership", members}).status,
              0);
  EXPECT_THAT(runProgram("bin/guarded-kmeans", {file, "--membership", file}).errors,
              HasSubstr("would overwrite the input"));
  for (const char* option : {"--plot", "--profile"}) {
    EXPECT_THAT(runProgram("bin/guarded-kmeans", {"--faults", "1", option, members}).errors,
                HasSubstr("would overwrite the file"));
  }
  EXPECT_EQ(readFile(members), "0\n1\n0\n1\n");

  runProgram("bin/guarded-kmeans", {file, "-k", "2", "--faults", "12", "--profile", record});
  EXPECT_THAT(runProgram("bin/twofold", {"report", record, "--coverage", "50"}).output,
              HasSubstr("to cover 50% of wrong results, guard"));
}

}  // namespace
}  // namespace twofold::kmeans
