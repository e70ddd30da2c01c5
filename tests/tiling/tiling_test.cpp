// Tracing, replay, plans and the example, on the device that TWOFOLD_DEVICE names.
#include <random>

#include <gmock/gmock.h>
#include <twofold/guards.h>

#include "device/devices.h"
#include "flow/flow.h"
#include "realtime/tiling/tracer.h"
#include "support/installation.h"
#include "support/subprocess.h"

namespace twofold {
namespace embedded {
std::string_view tilingTestKernels();
std::string_view tilingTestKernelsPtx();
}  // namespace embedded

namespace test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Words = std::vector<uint32_t>;

constexpr int kCount = 4096;
constexpr size_t kBytes = kCount * sizeof(uint32_t);
constexpr size_t kGroup = 32;
constexpr TilingOptions kSmallCache{.cacheBytes = kBytes / 2, .measure = false};
const Range kLine{{kCount}, {kGroup}};

struct Launch {
  std::string kernel;
  Range range;
  std::vector<Argument> arguments;
};

class Rig {
 public:
  explicit Rig(const Options& options = {.scheme = Scheme::None}) : session(options) {
    for (size_t index = 0; index < 4; ++index) buffers.push_back(session.createBuffer(kBytes));
  }

  bool takesPtx() const { return Internals::of(session).takesPtx(); }

  std::string source() const {
    return std::string(takesPtx() ? embedded::tilingTestKernelsPtx()
                                  : embedded::tilingTestKernels());
  }

  const Kernel& kernel(const std::string& name) {
    if (!kernels_.contains(name)) kernels_.emplace(name, session.createKernel(source(), name));
    return kernels_.at(name);
  }

  LaunchSequence sequenceOf(const std::vector<Launch>& launches) {
    LaunchSequence sequence(session);
    for (const Launch& each : launches)
      sequence.add(kernel(each.kernel), each.range, each.arguments);
    return sequence;
  }

  /// All buffers after running it twice on noise, so that the second run meets the first.
  Words resultOf(const std::function<void()>& run, uint32_t seed = 1) {
    std::mt19937 engine(seed);
    Words words(kCount);
    for (const Buffer& buffer : buffers) {
      std::ranges::generate(words, std::ref(engine));
      session.write(buffer, std::as_bytes(std::span(words)));
    }
    run();
    run();
    Words all;
    for (const Buffer& buffer : buffers) {
      session.read(buffer, std::as_writable_bytes(std::span(words)));
      all.insert(all.end(), words.begin(), words.end());
    }
    return all;
  }

  Words resultOf(LaunchSequence& sequence) {
    return resultOf([&] { sequence.run(); });
  }

  Words resultOf(const std::vector<Launch>& launches) {
    return resultOf([&] {
      for (const Launch& each : launches)
        session.launch(kernel(each.kernel), each.range, each.arguments);
    });
  }

  std::vector<Launch> pingPong(size_t count, int reach = 40, const Range& range = kLine) {
    std::vector<Launch> launches;
    for (uint32_t index = 0; index < count; ++index) {
      const Buffer& from = buffers[index % 2];
      launches.push_back(
          {"blend", range, {from, from, buffers[1 - index % 2], kCount, reach, 1, index}});
    }
    return launches;
  }

  Session session;
  std::vector<Buffer> buffers;

 private:
  std::map<std::string, Kernel> kernels_;
};

// Shared, so that each kernel is built once.
class Tiling : public testing::Test {
 protected:
  static void SetUpTestSuite() { shared.emplace(); }
  static void TearDownTestSuite() { shared.reset(); }

  tiling::Footprint footprintOf(const Launch& launch) {
    auto& state = Internals::of(rig.session);
    tiling::RecordedLaunch recorded{
        state.prepare(rig.kernel(launch.kernel), launch.range, launch.arguments)};
    recorded.groupSize = *recorded.grid.local;
    for (size_t axis = 0; axis < 3; ++axis)
      recorded.groups.at(axis) = recorded.grid.global.at(axis) / recorded.groupSize.at(axis);
    return *tiling::Tracer(state.protector->device(), state.stream->queue()).trace(recorded);
  }

  std::string whyWhole(const Launch& launch) {
    const TilingReport report = rig.sequenceOf({launch, launch}).tile(kSmallCache);
    return report.leftWhole.empty() ? "" : report.leftWhole.front().reason;
  }

  static inline std::optional<Rig> shared;
  Rig& rig = *shared;
  const Buffer& a = rig.buffers[0];
  const Buffer& b = rig.buffers[1];
  const Buffer& c = rig.buffers[2];
};

TEST_F(Tiling, TracesTheLinesOfEachGroup) {
  const tiling::Footprint line = footprintOf({"blend", kLine, {a, b, c, kCount, 40, 1, 0}});
  ASSERT_EQ(line.slices.size(), 128);
  EXPECT_THAT(line.slices[5], ElementsAre(FieldsAre(0, false, 5, 6), FieldsAre(1, false, 6, 8),
                                          FieldsAre(2, true, 5, 6)));
  EXPECT_EQ(line.bytes, 3 * kBytes - 128);

  const tiling::Footprint plane =
      footprintOf({"blend", {{64, 64}, {kGroup, 1}}, {a, b, c, kCount, 0, -1, 0}});
  ASSERT_EQ(plane.slices.size(), 64);
  EXPECT_THAT(plane.slices[1], ElementsAre(FieldsAre(0, false, 2, 4), FieldsAre(1, false, 124, 126),
                                           FieldsAre(2, true, 2, 4)));
}

TEST_F(Tiling, TracesGroupsThatOverflowTheirTable) {
  const Buffer large = rig.session.createBuffer(size_t{3000} * 128);
  const tiling::Footprint found =
      footprintOf({"sweep", {{4 * kGroup}, {kGroup}}, {large, a, 2000}});
  EXPECT_THAT(found.slices.at(3),
              ElementsAre(FieldsAre(0, false, 3, 2003), FieldsAre(1, true, 3, 4)));
}

TEST_F(Tiling, TracesVectorsThatCrossALine) {
  if (rig.takesPtx()) GTEST_SKIP() << "PTX has no unaligned accesses";
  const tiling::Footprint found = footprintOf({"unaligned", {{4}, {1}}, {a, b}});
  EXPECT_THAT(found.slices.at(1), ElementsAre(FieldsAre(0, false, 1, 3), FieldsAre(1, true, 2, 4)));
}

TEST_F(Tiling, LeavesWholeWhatDependsOnData) {
  const auto reason = [&](const char* kernel) {
    return whyWhole({kernel, kLine, {a, b, kCount, 3}});
  };
  for (const char* kernel :
       {"lookup", "chooseByData", "throughLocal", "throughPrivate", "byAddress"})
    EXPECT_EQ(reason(kernel), "its addresses depend on data") << kernel;
  EXPECT_EQ(reason("filter"), "data decide which of its accesses happen");
  EXPECT_EQ(reason("loopOnData"), "data decide how long one of its loops runs");
  EXPECT_EQ(reason("swirl"), "");
  EXPECT_EQ(reason("tally"), "");
  if (rig.takesPtx()) return;
  EXPECT_EQ(reason("offsetByData"), "its addresses depend on data");
}

TEST_F(Tiling, SaysWhyElseALaunchStaysWhole) {
  EXPECT_EQ(whyWhole({"blend", {{kGroup}, {kGroup}}, {a, b, c, kCount, 0, 1, 0}}),
            "its data fit the cache");
  // The sequence never runs, and a tracer touches no buffer.
  EXPECT_EQ(whyWhole({"blend", kLine, {a, b, c, 2 * kCount, 64, 1, 0}}),
            "it reaches outside its buffers");
  EXPECT_THAT([&] { whyWhole({"blend", kLine, {a, b, c}}); },
              ThrowsMessage<UsageError>("blend takes 7 arguments, not 3"));
  EXPECT_THROW(rig.sequenceOf({}).tile({.queues = 9}), UsageError);
}

TEST_F(Tiling, TracesAgainOnlyForValuesThatDecideAddresses) {
  std::vector<Launch> launches = rig.pingPong(6);
  EXPECT_EQ(rig.sequenceOf(launches).tile(kSmallCache).traces, 1);
  launches.push_back(rig.pingPong(1, 41).front());
  EXPECT_EQ(rig.sequenceOf(launches).tile(kSmallCache).traces, 2);
}

// None of them has a race within itself.
Launch randomLaunch(const Rig& rig, std::mt19937& engine) {
  const auto below = [&](size_t limit) { return static_cast<int>(engine() % limit); };
  const std::vector<Range> ranges{
      kLine, {{128, 32}, {kGroup, 1}}, {{64, 2, 32}, {kGroup, 1, 1}}, {{1024, 4}, {kGroup, 1}}};
  const Range& range = ranges[below(ranges.size())];
  const int out = below(3);
  const Buffer& output = rig.buffers[out];
  const Buffer& input = rig.buffers[(out + 1 + below(3)) % 4];
  const Buffer& any = rig.buffers[below(4)];
  const int reach = below(3) == 0 ? below(1201) - 600 : below(81) - 40;
  const int kind = below(20);
  if (kind < 3) return {"tally", range, {input, output, kCount, reach}};
  if (kind < 6) return {"swirl", kLine, {input, output, kCount, reach}};
  if (kind < 7) return {"lookup", kLine, {input, output, kCount, 1}};
  if (kind < 9) return {"blend", range, {any, output, output, kCount, 0, 1, kind}};
  return {"blend", range, {any, input, output, kCount, reach, kind < 10 ? -1 : 1, kind}};
}

TEST_F(Tiling, GivesTheSameBitsForRandomSequences) {
  size_t added = 0;
  for (uint32_t seed = 0; seed < 24; ++seed) {
    std::mt19937 engine(seed);
    std::vector<Launch> launches(10);
    std::ranges::generate(launches, [&] { return randomLaunch(rig, engine); });
    LaunchSequence sequence = rig.sequenceOf(launches);
    sequence.tile({.cacheBytes = kBytes, .measure = false, .queues = 1 + seed % 3});
    added += sequence.subLaunches() - sequence.launches();
    ASSERT_TRUE(rig.resultOf(sequence) == rig.resultOf(launches)) << "seed " << seed;
  }
  EXPECT_GT(added, 1000);
}

TEST_F(Tiling, RunsWithoutAPlanAndAfterMoreLaunchesWereAdded) {
  const std::vector<Launch> launches = rig.pingPong(5, 40, {{kCount}, {}});
  LaunchSequence sequence = rig.sequenceOf({launches.begin(), launches.end() - 1});
  EXPECT_TRUE(rig.resultOf(sequence) == rig.resultOf({launches.begin(), launches.end() - 1}));
  EXPECT_EQ(sequence.tile(kSmallCache).clusters.size(), 1);
  sequence.add(rig.kernel("blend"), launches.back().range, launches.back().arguments);
  EXPECT_TRUE(rig.resultOf(sequence) == rig.resultOf(launches));
}

TEST_F(Tiling, MeasuresOnCopiesAndKeepsOnlyWhatIsFaster) {
  LaunchSequence sequence = rig.sequenceOf(rig.pingPong(4));
  TilingReport report;
  const auto tile = [&] {
    report = sequence.tile({.cacheBytes = kBytes / 2, .measuringTime = {}});
  };
  EXPECT_TRUE(rig.resultOf(tile) == rig.resultOf([] {}));
  const ClusterReport& cluster = report.clusters.at(0);
  EXPECT_GT(cluster.wholeMilliseconds, 0);
  EXPECT_EQ(cluster.kept, cluster.tiledMilliseconds < 0.97 * cluster.wholeMilliseconds);
  EXPECT_EQ(sequence.subLaunches(), cluster.kept ? cluster.subLaunches : 4);
}

TEST_F(Tiling, TellsGuardsThatBuffersChanged) {
  const Buffer out = rig.session.createBuffer(kBytes);
  Guards guards(rig.session);
  guards.addInvariant(out, Between<uint32_t>{0, 0}, {.name = "out"});
  const Launch launch{"blend", kLine, {a, a, out, kCount, 0, 1, 7}};
  LaunchSequence sequence = rig.sequenceOf({launch, launch});
  sequence.tile(kSmallCache);
  std::vector<std::byte> bytes(kBytes);
  rig.session.read(out, bytes);
  guards.verify();
  sequence.run();
  EXPECT_THROW(guards.verify(), GuardAlarm);
}

// The protected launches keep a mirror of what the tiled ones then overwrite.
std::vector<Launch> mixedLaunches(Rig& rig) {
  std::vector<Launch> launches = rig.pingPong(4);
  launches.insert(launches.begin() + 2,
                  {"tally", kLine, {rig.buffers[2], rig.buffers[0], kCount, 0}});
  return launches;
}

TEST_F(Tiling, RunsProtectedLaunchesWholeAndListsTheOthers) {
  Rig mixed({.scheme = Scheme::DiverseFull, .rules = {{"blend", Scheme::None}}});
  LaunchSequence sequence = mixed.sequenceOf(mixedLaunches(mixed));
  const TilingReport report = sequence.tile(kSmallCache);
  EXPECT_EQ(report.clusters.size(), 2);
  EXPECT_THAT(report.leftWhole, ElementsAre(FieldsAre("tally", HasSubstr("protects it"), 1)));
  EXPECT_TRUE(mixed.resultOf(sequence) == rig.resultOf(mixedLaunches(rig)));
  mixed.session.finish();
  const RunRecord record = mixed.session.record();
  EXPECT_THAT(record.faults, IsEmpty());
  std::map<std::string, uint64_t> counts;
  for (const KernelRecord& each : record.kernels)
    counts[each.name + ": " + each.unprotectedReason.value_or("")] += each.launches;
  EXPECT_THAT(counts, ElementsAre(FieldsAre("blend: the configuration leaves it out", 8),
                                  FieldsAre("tally: ", 2)));
}

TEST_F(Tiling, CutsNothingUnderAutomaticGuards) {
  Rig guarded({.scheme = Scheme::None, .guardAll = true});
  LaunchSequence sequence = guarded.sequenceOf(guarded.pingPong(3));
  EXPECT_THAT(sequence.tile(kSmallCache).clusters, IsEmpty());
  EXPECT_TRUE(guarded.resultOf(sequence) == rig.resultOf(rig.pingPong(3)));
}

class Plans : public Tiling {
 protected:
  Plans() {
    saved.tile({.cacheBytes = kBytes, .measure = false, .queues = 2});
    saved.savePlan(path);
    text = readFile(path);
  }

  std::string refusalOf(LaunchSequence sequence) {
    try {
      sequence.loadPlan(path);
    } catch (const UsageError& error) {
      EXPECT_EQ(sequence.subLaunches(), sequence.launches());
      return error.what();
    }
    return "";
  }

  std::string refusalOfText(const std::string& contents) {
    replaceFile(path, contents);
    return refusalOf(rig.sequenceOf(rig.pingPong(4)));
  }

  std::string refusalWith(const std::string& before, const std::string& after) {
    return refusalOfText(std::string(text).replace(text.find(before), before.size(), after));
  }

  TemporaryDirectory directory;
  std::filesystem::path path = directory.path() / "saved.plan";
  LaunchSequence saved = rig.sequenceOf(rig.pingPong(4));
  std::string text;
};

TEST_F(Plans, ComeBackAlsoAsAnEditorSavesThem) {
  std::string edited = "\xEF\xBB\xBF# A note\r\n";
  for (const std::string& line : split(text, "\n"))
    edited += " " + join(split(line, " "), "\t") + " \r\n\r\n";
  for (const std::string& contents : {text, edited}) {
    replaceFile(path, contents);
    LaunchSequence loaded = rig.sequenceOf(rig.pingPong(4));
    loaded.loadPlan(path);
    EXPECT_GT(loaded.subLaunches(), 20);
    EXPECT_TRUE(rig.resultOf(loaded) == rig.resultOf(rig.pingPong(4)));
    loaded.savePlan(path);
    EXPECT_EQ(readFile(path), text);
  }
}

TEST_F(Plans, AreRefusedForOtherLaunches) {
  const auto refusal = [&](const std::vector<Launch>& launches) {
    return refusalOf(rig.sequenceOf(launches));
  };
  EXPECT_THAT(
      refusal(rig.pingPong(4, 40, {{kCount / 2}, {kGroup}})),
      HasSubstr("saved.plan, line 3: the plan is for other launches: in launch 0 (blend) it "
                "has the grid 4096, not 2048"));
  EXPECT_THAT(refusal(rig.pingPong(4, 40, {{kCount}, {64}})), HasSubstr("group size 32, not 64"));
  EXPECT_THAT(refusal(rig.pingPong(4, 41)), HasSubstr("the values"));
  EXPECT_THAT(refusal(rig.pingPong(3)), HasSubstr("for 4 launches, not for 3"));
  EXPECT_THAT(refusal(rig.pingPong(5)), HasSubstr("for 4 launches, not for 5"));
  std::vector<Launch> launches = rig.pingPong(4);
  for (const Buffer& other : {c, rig.session.createBuffer(2 * kBytes)}) {
    launches[3].arguments[2] = other;
    EXPECT_THAT(refusal(launches), AllOf(HasSubstr("line 6"), HasSubstr("the buffers")));
  }
  LaunchSequence changed(rig.session);
  changed.add(rig.session.createKernel(rig.source() + "\n", "blend"), kLine, launches[0].arguments);
  EXPECT_THAT(refusalOf(std::move(changed)), HasSubstr("the kernel's code"));
  Rig protecting{Options{}};
  EXPECT_THAT(refusalOf(protecting.sequenceOf(protecting.pingPong(4))),
              HasSubstr("line 8: the plan cuts blend, which this session protects"));
}

TEST_F(Plans, AreRefusedWhenDamaged) {
  EXPECT_THAT(refusalOfText(" \n"), HasSubstr("saved.plan is empty"));
  EXPECT_THAT(refusalOfText("{}"), HasSubstr("saved.plan is not a tiling plan"));
  EXPECT_THAT(refusalWith("plan 1", "plan 2"), HasSubstr("line 1: this version"));
  EXPECT_THAT(refusalWith("device ", "device Other"),
              HasSubstr("line 2: the plan is for the device"));
  EXPECT_THAT(refusalWith("launch blend", "lunch blend"), HasSubstr("line 3: expected 'launch'"));
  EXPECT_THAT(refusalWith("cluster 0 4 2", "cluster 0 5 2"),
              HasSubstr("line 7: the count of launches"));
  EXPECT_THAT(refusalWith("cluster 0 4 2", "cluster 0 4 0"),
              HasSubstr("line 7: the count of queues"));
  EXPECT_THAT(refusalWith("cut 0:", "cut 0:-"), HasSubstr("line 8: an end must be a number"));
  EXPECT_THAT(refusalWith(":128\n", ":127\n"),
              HasSubstr("line 8: the pieces must end at group 128"));
  EXPECT_THAT(refusalWith("cluster 0 4 2", "cluster 0 4 3"),
              HasSubstr("line 12: the plan was changed"));
  EXPECT_THAT(refusalOfText(text + text), HasSubstr("was changed"));
  EXPECT_THAT(refusalOfText(text.substr(0, text.size() / 2)), HasSubstr("cut short"));
  std::mt19937 engine(static_cast<uint32_t>(text.size()));
  for (int trial = 0; trial < 200; ++trial) {
    std::string flipped = text;
    flipped[engine() % text.size()] ^= 0x40;
    ASSERT_THAT(refusalOfText(flipped), HasSubstr("saved.plan")) << flipped;
  }
  std::filesystem::remove(path);
  EXPECT_THAT(refusalOf(rig.sequenceOf({})), HasSubstr("No such file"));
}

TEST_F(Tiling, FindsAKnownFlowWithTheSameBits) {
  constexpr size_t kWidth = 62;
  constexpr size_t kHeight = 127;
  const flow::OpticalFlow flow(rig.session, flow::synthesiseFrame(kWidth, kHeight, 0, 0),
                               flow::synthesiseFrame(kWidth, kHeight, 1.5F, -1),
                               {.levels = 2, .warps = 2, .iterations = 10, .smoothness = 1e-3F});
  LaunchSequence sequence = flow.sequence();
  const TilingReport report = sequence.tile({.cacheBytes = 120'000, .measure = false});
  EXPECT_THAT(report.leftWhole,
              testing::Contains(FieldsAre("warp", "its addresses depend on data", 4)));
  EXPECT_GT(sequence.subLaunches(), 2 * sequence.launches());
  sequence.run();
  const flow::Field tiled = flow.takeResult();
  flow.launch();
  EXPECT_TRUE(flow::bitIdentical(tiled, flow.takeResult()));
  const auto median = [](std::vector<float> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  };
  EXPECT_NEAR(median(tiled.u.values), 1.5, 0.2);
  EXPECT_NEAR(median(tiled.v.values), -1, 0.2);
}

// Grey, in stored blocks. The decoder checks no sums.
std::string pngOf(uint32_t width, uint32_t height, uint32_t claimedHeight) {
  const auto bigEndian = [](size_t value) {
    return std::string{static_cast<char>(value >> 24), static_cast<char>(value >> 16),
                       static_cast<char>(value >> 8), static_cast<char>(value)};
  };
  const auto chunk = [&](const char* name, const std::string& data) {
    return bigEndian(data.size()) + name + data + bigEndian(0);
  };
  std::string pixels = "\x78\x01";
  for (uint32_t y = 0; y < height; ++y) {
    pixels += {static_cast<char>(y + 1 == height),
               static_cast<char>(width + 1),
               0,
               static_cast<char>(~(width + 1)),
               -1,
               0};
    for (uint32_t x = 0; x < width; ++x) pixels += static_cast<char>(x * y);
  }
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR", bigEndian(width) + bigEndian(claimedHeight) + std::string{8, 0, 0, 0, 0}) +
         chunk("IDAT", pixels + bigEndian(0)) + chunk("IEND", "");
}

class Example : public testing::Test {
 protected:
  Example() { replaceFile(good, frame); }

  std::string file(const char* name) const { return directory.path() / name; }

  SubprocessResult flowTo(const std::string& second, const std::vector<std::string>& options = {}) {
    std::vector<std::string> command{
        installedFile("bin/tiled-flow"), good, second, "--levels=2", "--warps=1", "--iterations=3"};
    command.insert(command.end(), options.begin(), options.end());
    return run({command});
  }

  TemporaryDirectory directory;
  std::string frame = pngOf(30, 41, 41);
  std::string good = file("good.png");
};

TEST_F(Example, SavesAPlanThatFitsOneSizeOnly) {
  const std::string plan = file("flow.plan");
  const SubprocessResult made = flowTo(good, {"--cache=20kB", "--keep-all", "--save-plan", plan});
  ASSERT_EQ(made.status, 0) << made.errors;
  EXPECT_THAT(made.output, HasSubstr("yes"));
  const SubprocessResult loaded = flowTo(good, {"--load-plan", plan, "-o", file("flow.png")});
  EXPECT_THAT(loaded.output, HasSubstr(split(made.output, "\n").back()));
  EXPECT_THAT(readFile(file("flow.png")), testing::StartsWith("\x89PNG"));
  const SubprocessResult larger = flowTo(good, {"--load-plan", plan, "--scale=2"});
  EXPECT_EQ(larger.status, 125);
  EXPECT_THAT(larger.errors, HasSubstr("the plan is for other launches"));
}

TEST_F(Example, OverwritesNoInputAndNoOtherOutput) {
  std::filesystem::create_directory_symlink(directory.path(), file("link"));
  for (const auto& [options, cause] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"-o", good}, "--picture would overwrite the input"},
           {{"--save-plan", file("link/good.png")}, "--save-plan would overwrite the input"},
           {{"--load-plan", file("a"), "-o", file("a")}, "--picture would overwrite the input"},
           {{"--save-plan", file("a"), "-o", file("link/a")}, "need two files"},
           {{"-o", file("absent/a")}, "there is no folder"}}) {
    const SubprocessResult result = flowTo(good, options);
    EXPECT_EQ(result.output, "");
    EXPECT_THAT(result.errors, HasSubstr(cause));
  }
  EXPECT_EQ(readFile(good), frame);
}

TEST_F(Example, RefusesBadImages) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"P5 1 1 255 x", "is not a PNG or JPEG file"},
      {frame.substr(0, 500), "is cut short after 500 bytes"},
      {"\xFF\xD8\xFF\xDA\xFF\xD9\xFF\xDA", "is cut short"},
      {pngOf(30, 20, 41), "cannot be decoded"},
      {pngOf(30, 1, 40000), "makes a frame of 30 x 40000; the limit"},
      {pngOf(30, 40, 40), "one of 30 x 40"}};
  for (const auto& [contents, cause] : cases) {
    replaceFile(file("bad.png"), contents);
    const SubprocessResult result = flowTo(file("bad.png"));
    EXPECT_EQ(result.status, 125);
    EXPECT_THAT(result.errors, HasSubstr("bad.png " + cause));
  }
  EXPECT_THAT(flowTo(file("absent.png")).errors, HasSubstr("absent.png: No such file"));
}

}  // namespace
}  // namespace test
}  // namespace twofold
