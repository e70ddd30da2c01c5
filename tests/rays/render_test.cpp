// The task graph, mappings, and the renderer on top of them.
#include <numbers>
#include <semaphore>
#include <set>

#include "rays/kit.h"

namespace twofold::rays::test {
namespace {

using Task = TaskGraph::Task;
using Picture = std::vector<Vec3<>>;

/// Numbers each item on the CPU, doubles it `rounds` times on the agent, and collects it.
struct Doubling {
  Doubling(Agent agent, Memory memory, uint32_t rounds) {
    const auto numbers = graph.addBuffer(sizeof(uint64_t));
    const auto number = [=](const Task& task) {
      std::iota(task.buffer<uint64_t>(numbers), task.buffer<uint64_t>(numbers) + task.batch.size,
                task.batch.first);
    };
    const auto twice = [=](const Task& task) {
      parallel_for(task.queue, task.batch.size,
                   [all = task.buffer<uint64_t>(numbers)](int item) { all[item] *= 2; });
      ++task.batch.pass;
    };
    const auto collect = [=, this](const Task& task) {
      std::copy_n(task.buffer<uint64_t>(numbers), task.batch.size, &results.at(task.batch.first));
    };
    const auto first = graph.addStage({"number", {}, {}, {numbers}, number});
    const auto middle = graph.addStage({"double", {agent, 1, memory}, {numbers}, {numbers}, twice});
    const auto last = graph.addStage({"collect", {}, {numbers}, {}, collect});
    graph.connect(first, middle);
    graph.connect(middle, middle, [=](const Batch& batch) { return batch.pass < rounds; });
    graph.connect(middle, last);
  }

  std::vector<Span> run(size_t items, const Streaming& streaming) {
    results.assign(items, 1);
    return graph.run(queues, items, streaming);
  }

  Queues queues;
  TaskGraph graph;
  std::vector<uint64_t> results;
};

using AgentGraph = OnAgent;

TEST_F(AgentGraph, BatchesFollowTheEdgesAndTheTimelineShowsIt) {
  for (const Memory memory : {Memory::Coarse, Memory::Fine}) {
    Doubling doubling(agent, memory, 3);
    const std::vector<Span> timeline = doubling.run(1001, {.batchSize = 100});
    for (size_t item = 0; item < 1001; ++item) ASSERT_EQ(doubling.results[item], 8 * item);

    std::vector<std::string> stages(11);
    std::vector<double> batchEnd(11);
    std::array<double, 2> processorEnd{};
    for (const Span& span : timeline) {
      stages.at(span.batch) += span.stage + (span.onGpu ? "* " : " ");
      EXPECT_LE(std::exchange(batchEnd[span.batch], span.end), span.start);
      EXPECT_LE(std::exchange(processorEnd[span.onGpu], span.end), span.start);
      EXPECT_LT(span.start, span.end);
    }
    const std::string copy = agent.isGpu() && memory == Memory::Coarse ? "copy* "
                             : memory == Memory::Fine                  ? "copy "
                                                                       : "";
    EXPECT_THAT(stages, Each(formatted("number {0}{1}{1}{1}{0}collect ", copy,
                                       agent.isGpu() ? "double* " : "double ")));
  }
}

TEST_F(AgentGraph, MemoryInFlightStaysWithinItsLimit) {
  Doubling doubling(agent, Memory::Fine, 1);
  for (const size_t limit : {1 << 20, 10'000, 1024}) {
    doubling.run(3000, {.batchSize = 2000, .bytesInFlight = limit});
    EXPECT_LE(doubling.graph.bytesHeld(), limit);
    EXPECT_GE(doubling.graph.bytesHeld(), 1024U);
    for (size_t item = 0; item < 3000; ++item) ASSERT_EQ(doubling.results[item], 2 * item);
  }
  EXPECT_THAT(refusalOf([&] { doubling.run(3000, {.bytesInFlight = 1023}); }),
              HasSubstr("the smallest batch takes 1024 bytes"));
}

TEST_F(AgentGraph, TheCpuWorksOnOneBatchWhileTheGpuHasAnother) {
  if (!agent.isGpu()) GTEST_SKIP() << "it takes two processors";
  std::counting_semaphore<> prepared(0);
  bool overlapped = false;
  TaskGraph graph;
  const auto prepare =
      graph.addStage({"prepare", {}, {}, {}, [&](const Task&) { prepared.release(); }});
  graph.connect(prepare, graph.addStage({"wait", {agent}, {}, {}, [&](const Task&) {
                                           using offload::test::kPatience;
                                           overlapped =
                                               overlapped || (prepared.try_acquire_for(kPatience) &&
                                                              prepared.try_acquire_for(kPatience));
                                         }}));
  Queues queues;
  graph.run(queues, 2, {.batchSize = 1});
  EXPECT_TRUE(overlapped);
}

TEST(Graph, MistakesAndFailuresReachTheCaller) {
  Queues queues;
  const auto refusal = [&](bool reads, const std::function<void(const Task&)>& run) {
    TaskGraph graph;
    const auto buffer = graph.addBuffer(4);
    graph.addStage({"only", {}, std::vector(reads ? 1 : 0, buffer), {}, run});
    return refusalOf([&] { graph.run(queues, 10, {}); });
  };
  EXPECT_THAT(refusal(true, [](const Task&) {}),
              HasSubstr("only reads a buffer that none has written"));
  EXPECT_THAT(refusal(false, [](const Task& task) { ++task.batch.live; }), HasSubstr("larger"));
  EXPECT_EQ(refusal(false, [](const Task&) { throw UsageError("mine"); }), "mine");
  TaskGraph graph;
  EXPECT_THAT(refusalOf([&] { graph.addStage({"odd", {}, {TaskGraph::BufferId{}}}); }),
              HasSubstr("a buffer of another graph"));
  EXPECT_THAT(refusalOf([&] { graph.connect({}, {}); }), HasSubstr("a stage of another graph"));
  EXPECT_THAT(refusalOf([&] { graph.run(queues, 1, {.batchSize = 0}); }), HasSubstr("not 0"));
}

Mapping mappingOf(const std::string& text, Agent agent = Agent::cpu()) {
  return Mapping::parse(text, Mapping::on(agent));
}

TEST(Mappings, TheirTextIsReadBackAndMistakesAreNamed) {
  const std::string text =
      "all=cpu:4:coarse shade=cpu:1:fine traversal=sparse layout=structures "
      "order=shuffled batch=100 megabytes=3";
  EXPECT_EQ(mappingOf(text).text(), text);
  EXPECT_EQ(mappingOf("intersect=cpu:1").traversal, Traversal::Stack);
  EXPECT_EQ(mappingOf("traversal=trail all=cpu:4").traversal, Traversal::Trail);
  for (const auto& [wrong, cause] :
       std::vector<std::array<std::string, 2>>{{"shade", "is not KEY=VALUE"},
                                               {"paint=cpu", "unknown stage 'paint'"},
                                               {"shade=", "is not PROCESSOR"},
                                               {"shade=cpu:3", "a width is 1, 4 or 8"},
                                               {"all=cpu:1 traversal=wide", "a width of 4 or 8"},
                                               {"batch=-1", "batch must be a number"}}) {
    EXPECT_THAT(refusalOf([&] { mappingOf(wrong); }), HasSubstr(cause));
  }
}

using AgentSearch = OnAgent;

TEST_F(AgentSearch, FindsTheBestOfAKnownCost) {
  Mapping ideal = mappingOf("traversal=parents intersect=cpu:4 layout=structures generate=cpu:1");
  ideal[Step::Shade] = {agent, 4, agent.isGpu() ? Memory::Fine : Memory::Coarse};
  std::multiset<std::string> timed;
  const auto tried = searchMappings(mappingOf(""), [&](const Mapping& mapping) {
    timed.insert(mapping.text());
    double cost = (mapping.traversal != ideal.traversal) + (mapping.layout != ideal.layout);
    for (size_t step = 0; step < ideal.sites.size(); ++step)
      cost += mapping.sites[step] != ideal.sites[step];
    return cost;
  });
  EXPECT_EQ(tried.front().mapping.text(), ideal.text());
  EXPECT_TRUE(std::ranges::is_sorted(tried, {}, &TimedMapping::seconds));
  for (const TimedMapping& one : tried) EXPECT_EQ(timed.count(one.mapping.text()), 1U);
}

/// From -1 to 1 in x and y, where its texture goes from 0 to 1.
Mesh square() {
  return {.vertices = {{{-1, -1, 0}, {}, 0, 0},
                       {{1, -1, 0}, {}, 1, 0},
                       {{1, 1, 0}, {}, 1, 1},
                       {{-1, 1, 0}, {}, 0, 1}},
          .faces = {{{0, 1, 2}, 0}, {{0, 2, 3}, 0}},
          .materials = {{.colour = {0.5F, 0.5F, 0.5F}}}};
}

testing::Matcher<Vec3<>> isNear(Vec3<> expected, float tolerance = 1e-5F) {
  using testing::Field, testing::FloatNear;
  return AllOf(Field(&Vec3<>::x, FloatNear(expected.x, tolerance)),
               Field(&Vec3<>::y, FloatNear(expected.y, tolerance)),
               Field(&Vec3<>::z, FloatNear(expected.z, tolerance)));
}

testing::Matcher<Vec3<>> isGrey(float value, float tolerance = 1e-5F) {
  return isNear({value, value, value}, tolerance);
}

Picture pictureOf(Renderer& renderer, const Shot& shot) {
  renderer.render(shot);
  return renderer.picture();
}

class AgentRender : public OnAgent {
 protected:
  /// Four by four pixels of size 1 in the plane z = 0, so the square fills the middle four.
  static Shot shotOf(View view) { return {Camera{{0, 0, 2}, {}, 90}, view, 4, 4}; }
  static constexpr size_t kTopLeft = 5;

  Picture render(const Scene& scene, const Shot& shot) const {
    Renderer renderer(scene, Mapping::on(agent));
    return pictureOf(renderer, shot);
  }

  Scene garden = knotGarden(600);
  Shot path{garden.cameras[0], View::Path, 13, 7, 2, 3};
};

TEST_F(AgentRender, ViewsOfASquareHaveTheirKnownValues) {
  Scene scene = sceneOf(square());
  Renderer renderer(scene, Mapping::on(agent));
  const auto expect = [&](View view, const testing::Matcher<Vec3<>>& hit, float miss) {
    Shot shot = shotOf(view);
    const Picture picture = pictureOf(renderer, shot);
    EXPECT_THAT(picture.at(kTopLeft), hit);
    EXPECT_THAT(picture.at(0).x, testing::NanSensitiveFloatEq(miss));
  };
  expect(View::Normals, isNear({0.5F, 0.5F, 1}), 0);
  expect(View::Depth, isGrey(std::sqrt(4.5F)), kInfinity);
  expect(View::Silhouette, isGrey(1), 0);
  expect(View::Points, isNear({-0.5F, 0.5F, 0}), kNan);
  // The root and a leaf. A binary root has an empty leaf too.
  expect(View::Heat, isGrey(agent.isGpu() ? 3 : 2), 1);
  expect(View::Occlusion, isGrey(1), 1);
  // All that it reflects comes from the sky.
  expect(View::Path, isGrey(0.5F), 1);
}

TEST_F(AgentRender, LightFallsOffIsShadowedAndShowsTheTexture) {
  Scene scene = sceneOf(square());
  scene.sky = {};
  scene.lights = {{{{-0.5F, 0.5F, 1}, 0}, Vec3<>{2, 2, 2} * std::numbers::pi_v<float>}};
  scene.meshes[0].textures = {{2, 2, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 1, 1}}}};
  scene.meshes[0].materials[0].texture = 0;
  // It hides the light from the bottom right, and nothing from the camera.
  scene.instances.push_back({0, Transform::placing({0, 0, 0.5F}, 0, 0.1F)});
  Shot shot = shotOf(View::Path);
  shot.bounces = 1;
  const Picture picture = render(scene, shot);
  const float aside = std::pow(2.0F, -1.5F);
  EXPECT_THAT(picture.at(kTopLeft), isNear({1, 0, 0}));
  EXPECT_THAT(picture.at(kTopLeft + 1), isNear({0, aside, 0}));
  EXPECT_THAT(picture.at(kTopLeft + 4), isNear({0, 0, aside}));
  EXPECT_THAT(picture.at(kTopLeft + 5), isGrey(0));
}

TEST_F(AgentRender, BetweenGlowingWallsEachBounceAddsItsShare) {
  Scene scene = sceneOf(square());
  scene.meshes[0].materials[0].emission = {1, 1, 1};
  scene.instances = {{0, Transform::placing({}, 0, 1e3F)},
                     {0, Transform::placing({0, 0, 3}, 0, 1e3F)}};
  EXPECT_THAT(render(scene, shotOf(View::Path)), Each(isGrey(1 + 0.5F + 0.25F + 0.125F)));

  // Within twice the gap lie the directions up to 60 degrees from the normal: three quarters.
  Shot shot{Camera{{0, 0, 2}}, View::Occlusion, 32, 32};
  shot.occlusionRange = 6;
  float sum = 0;
  for (const Vec3<>& pixel : render(scene, shot)) sum += pixel.x;
  EXPECT_NEAR(sum / 1024, 0.25F, 0.05F);
}

TEST_F(AgentRender, ALidarMeasuresWithinItsRange) {
  Scene scene = sceneOf(square());
  scene.instances = {{0, Transform::placing({0, 0, 3}, 0, 2)},
                     {0, Transform::placing({0, 0, -9}, 0, 9)}};
  const Lidar lidar{.topDegrees = 60, .bottomDegrees = -60, .range = 5};
  const Picture points = render(scene, {lidar, View::Points, 2, 2});
  EXPECT_THAT(points.at(0), isNear({0, std::sqrt(3.0F), 3}));
  EXPECT_THAT(points.at(2), isNear({0, -std::sqrt(3.0F), 3}));
  EXPECT_TRUE(std::isnan(points.at(1).x) && std::isnan(points.at(3).x));
}

TEST_F(AgentRender, AnEmptySceneShowsTheSky) {
  EXPECT_THAT(render({.sky = {1, 2, 3}}, shotOf(View::Path)),
              AllOf(SizeIs(16), Each(isNear({1, 2, 3}))));
}

TEST_F(AgentRender, NoMappingChangesABit) {
  Renderer renderer(garden, mappingOf(""));
  const Picture expected = pictureOf(renderer, path);
  const std::string own = agent.isGpu() ? "gpu" : "cpu";
  std::vector<std::string> texts{
      "", "layout=structures order=shuffled batch=40",
      "all=cpu:1:fine traversal=sparse intersect=" + own + ":1 batch=33"};
  for (const char* step : kStepNames) texts.push_back(formatted("{}=cpu:4:fine batch=64", step));
  for (const std::string& text : texts) {
    renderer.remap(mappingOf(text, agent));
    EXPECT_EQ(differences(pictureOf(renderer, path), expected), 0U) << text;
  }
}

TEST(Render, LargeBatchesAndChangesOfSizeChangeNoBit) {
  const Scene garden = knotGarden(600);
  // Compaction has several sections in so large a batch.
  const Shot large{garden.cameras[0], View::Path, 151, 90};
  Renderer small(garden, mappingOf("batch=1000"));
  Renderer resized(garden, mappingOf(""));
  EXPECT_THAT(pictureOf(resized, {garden.cameras[0], View::Path, 3, 2}), SizeIs(6));
  EXPECT_EQ(differences(pictureOf(resized, large), pictureOf(small, large)), 0U);
}

TEST(Render, ShotsAndLightsThatMakeNoSenseAreRefused) {
  Renderer renderer({}, mappingOf(""));
  const auto refusal = [&](const Shot& shot) { return refusalOf([&] { renderer.render(shot); }); };
  EXPECT_THAT(refusal({.width = 0}), HasSubstr("1 to 16384 columns, not 0"));
  EXPECT_THAT(refusal({.height = 16385}), HasSubstr("rows"));
  EXPECT_THAT(refusal({.samples = 0}), HasSubstr("samples"));
  EXPECT_THAT(refusal({Camera{.eye = {}}}), HasSubstr("eye and target"));
  EXPECT_THAT(refusal({Camera{.degrees = kNan}}), HasSubstr("degrees"));
  EXPECT_THAT(refusal({Lidar{.range = 0}}), HasSubstr("range"));
  EXPECT_THAT(refusalOf([] { const Renderer lit({.lights = {{{{}, -1}}}}, mappingOf("")); }),
              HasSubstr("radius"));
}

class AgentProtection : public AgentRender {
 protected:
  void SetUp() override {
    AgentRender::SetUp();
    if (agent.units() < 2) GTEST_SKIP() << "twins need two cores";
  }

  RunRecord expectSamePicture(const Options& options, const Shot& shot) {
    Renderer renderer(garden, Mapping::on(agent), options);
    EXPECT_EQ(differences(pictureOf(renderer, shot), render(garden, shot)), 0U);
    const RunRecord record = renderer.record();
    EXPECT_GE(record.protectedLaunches, 5U);
    for (const KernelRecord& kernel : record.kernels)
      EXPECT_EQ(kernel.unprotectedReason, std::nullopt) << kernel.name;
    return record;
  }

  void expectEveryScheme(const Shot& shot) {
    using enum Scheme;
    for (const Scheme scheme :
         {Diverse, DiverseFull, Twice, IntraLds, IntraPermute, Inter, InterFp, Automatic}) {
      SCOPED_TRACE(static_cast<int>(scheme));
      EXPECT_THAT(expectSamePicture({.scheme = scheme}, shot).faults, IsEmpty());
    }
  }
};

TEST_F(AgentProtection, EverySchemeChecksEveryLaunchAndGivesTheSamePicture) {
  // The GPU compiles each kernel for each scheme, so there the slow test has the other kernels.
  expectEveryScheme(agent.isGpu() ? Shot{path.sensor, View::Normals, 13, 7} : path);
}

TEST_F(AgentProtection, SlowEverySchemeTracesPaths) {
  expectEveryScheme({path.sensor, View::Path, 96, 54, 2});
}

TEST_F(AgentProtection, AFlippedBitIsRecovered) {
  for (const std::string kernel : {"intersect", "accumulate"}) {
    const RunRecord record =
        expectSamePicture({.fault = "launch=2,bit=30,kernel=" + kernel, .checkpoint = true}, path);
    ASSERT_THAT(record.faults, SizeIs(1));
    EXPECT_EQ(record.faults[0].kernel, kernel);
    EXPECT_TRUE(record.faults[0].recovered);
  }
}

}  // namespace
}  // namespace twofold::rays::test
