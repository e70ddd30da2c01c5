// Shapes, trees and traversals.
#include <map>
#include <numbers>
#include <random>

#include "bench/rays/embree.h"
#include "rays/kit.h"
#include "vision/rays/lane_order.h"

namespace twofold::rays::test {
namespace {

using Triangles = std::vector<Triangle<>>;
using Rays = std::vector<Ray<>>;
using Hits = std::vector<Hit<>>;

class Random {
 public:
  explicit Random(uint32_t seed) : bits_(seed) {}

  /// From -1 to 1.
  float number() { return toFloats(static_cast<uint32_t>(bits_() >> 8)) * 0x1p-23F - 1; }
  Vec3<> point() { return {number(), number(), number()}; }
  Vec3<> in(const Box<>& box) {
    return (box.low + box.high) * 0.5F + (box.high - box.low) * point() * 0.5F;
  }
  Triangle<> triangle(float size) {
    const Vec3<> a = point();
    return {a, a + point() * size, a + point() * size};
  }

 private:
  std::mt19937 bits_;
};

template <int Width, template <int> class Record>
Record<Width> packOf(const std::vector<Record<1>>& singles, size_t first = 0) {
  Record<Width> packed;
  for (int lane = 0; lane < Width; ++lane)
    setLane(packed, lane, singles[std::min(first + lane, singles.size() - 1)]);
  return packed;
}

/// Half are runs of eight from one point, as a sensor's are. The others differ in everything.
Rays raysInto(const Box<>& box, size_t count) {
  Random random(count);
  const float size = length(box.high - box.low);
  Rays rays;
  while (rays.size() < count / 2) {
    const Vec3<> eye = random.in(box) + random.point() * size;
    const Vec3<> ahead = random.in(box)-eye;
    for (int lane = 0; lane < 8; ++lane)
      rays.push_back({eye, 0, ahead + random.point() * (0.008F * length(ahead))});
  }
  while (rays.size() < count) {
    const float from = random.number() * 0.3F * size;
    rays.push_back({random.in(box), from, normalised(random.point()),
                    rays.size() % 2 == 0 ? kInfinity : from + size * abs(random.number())});
  }
  return rays;
}

Hits byBruteForce(const Triangles& triangles, const Rays& rays) {
  Hits hits(rays.size());
  for (size_t first = 0; first < rays.size(); first += 8) {
    const Shear<8> shear(packOf<8>(rays, first));
    for (uint32_t number = 0; number < triangles.size(); ++number) {
      const auto [inside, t, u, v] = intersect(shear, triangles[number]);
      for (size_t lane = 0; lane < 8 && first + lane < rays.size(); ++lane) {
        const Ray<>& ray = rays[first + lane];
        Hit<>& hit = hits[first + lane];
        if (inside[lane] != 0 && t[lane] >= ray.from && t[lane] <= ray.to && t[lane] < hit.t)
          hit = {t[lane], u[lane], v[lane], number};
      }
    }
  }
  return hits;
}

size_t countHits(const Hits& hits) {
  return hits.size() - std::ranges::count(hits, kNoTriangle, &Hit<>::triangle);
}

std::string nameOf(Method method) {
  return formatted("{}:{}", kTraversalNames.at(static_cast<size_t>(method.traversal)),
                   method.width);
}

class Tracer {
 public:
  Tracer(Agent agent, Triangles triangles) : queue(agent), triangles_(std::move(triangles)) {}

  const Bvh& tree(TreeKind kind) {
    return trees_.try_emplace(kind, queue, triangles_, kind).first->second;
  }

  Hits trace(const Rays& rays, Method method, Query query = Query::Nearest,
             Layout layout = Layout::Structures) {
    const auto count = static_cast<uint32_t>(rays.size());
    const Storage in(queue, Records<Ray>::bytesFor(count), Memory::Fine);
    const Storage out(queue, Records<Hit>::bytesFor(count), Memory::Fine);
    const Records<Ray> sent(in.as(), count, layout);
    const Records<Hit> found(out.as(), count, layout);
    for (uint32_t index = 0; index < count; ++index) {
      sent.store(index, rays[index]);
      found.store(index, Hit<>{kNan, kNan, kNan, 0});
    }
    visits.assign(count, 0);
    tree(method.treeKind()).trace(queue, method, query, sent, found, visits.data()).wait();
    Hits hits(count);
    for (uint32_t index = 0; index < count; ++index) hits[index] = found.load(index);
    return hits;
  }

  uint64_t allVisits() const { return std::accumulate(visits.begin(), visits.end(), uint64_t{0}); }

  offload::Queue queue;
  offload::FineVector<uint32_t> visits;

 private:
  Triangles triangles_;
  std::map<TreeKind, Bvh> trees_;
};

TEST(Shapes, ATriangleGivesItsPointFromBothSides) {
  const Triangle<> triangle{{0, 0, 2}, {4, 0, 2}, {0, 4, 2}};
  const auto crossing = [&](Vec3<> origin, float z) {
    return intersect(Shear<1>({.origin = origin, .direction = {0, 0, z}}), triangle);
  };
  for (const auto& [inside, t, u, v] : {crossing({1, 2, 0}, 4), crossing({1, 2, 3}, -2)}) {
    EXPECT_TRUE(inside);
    EXPECT_THAT((std::array{t, u, v}), ElementsAre(0.5F, 0.25F, 0.5F));
  }
  EXPECT_TRUE(crossing({2, 2, 0}, 1).inside);
  EXPECT_FALSE(crossing({2, 2.000001F, 0}, 1).inside);
}

TEST(Shapes, ASphereGivesItsFirstSurfaceEvenIfSmallAndFar) {
  const Ray<> ray{.direction = {0, 0, 2}};
  EXPECT_EQ(intersect(ray, Sphere<>{{0, 0, 10}, 2}), 4);
  EXPECT_EQ(intersect(ray, Sphere<>{{0, 0, 1}, 2}), 1.5F);
  EXPECT_EQ(intersect(ray, Sphere<>{{0, 0, -10}, 2}), kInfinity);
  EXPECT_NEAR(intersect(ray, Sphere<>{{0.09F, 0, 1e5F}, 0.1F}), 5e4F, 0.1F);
  EXPECT_EQ(intersect(ray, Sphere<>{{0.11F, 0, 1e5F}, 0.1F}), kInfinity);
}

template <int Width>
void expectLanesLikeSingles() {
  Random random(Width);
  size_t hits = 0;
  for (int round = 0; round < 200; ++round) {
    Rays rays;
    Triangles triangles;
    std::vector<Box<>> boxes;
    std::vector<Sphere<>> spheres;
    for (int lane = 0; lane < Width; ++lane) {
      rays.push_back({random.point(), 0, random.point()});
      boxes.push_back(paddedBox(triangles.emplace_back(random.triangle(2))));
      spheres.push_back({random.point(), 0.5F});
    }
    const Ray<Width> packet = packOf<Width>(rays);
    const auto crossings = intersect(Shear(packet), packOf<Width>(triangles));
    const auto passages = intersect(Slabs(packet), packOf<Width>(boxes));
    const auto distances = intersect(packet, packOf<Width>(spheres));
    for (int lane = 0; lane < Width; ++lane) {
      const auto crossing = intersect(Shear(rays[lane]), triangles[lane]);
      ASSERT_EQ(crossings.inside[lane] != 0, crossing.inside);
      ASSERT_TRUE(!crossing.inside || crossings.t[lane] == crossing.t);
      ASSERT_TRUE(sameBits(laneOf(passages, lane), intersect(Slabs(rays[lane]), boxes[lane])));
      ASSERT_EQ(distances[lane], intersect(rays[lane], spheres[lane]));
      hits += crossing.inside;
    }
  }
  EXPECT_GT(hits, 20U);
}

TEST(Shapes, EachLaneHasTheBitsOfASingleShape) {
  expectLanesLikeSingles<4>();
  expectLanesLikeSingles<8>();
}

// A network that sorts every list of zeros and ones sorts all lists.
template <int Width>
void expectLanesInOrder() {
  for (uint32_t set = 0; set < 1U << Width; ++set) {
    Ints<Width> keys;
    std::vector<int> lanes;
    for (int lane = 0; lane < Width; ++lane) {
      keys[lane] = static_cast<int>(set >> lane & 1);
      if (keys[lane] != 0) lanes.push_back(lane);
    }
    const uint32_t front = (1U << lanes.size()) - 1;
    EXPECT_EQ(bitsOf(sortedDown(keys) == 1), front) << set;
    const Ints<Width> upwards = orderOfSetLanes<Width, true>(set);
    const Ints<Width> downwards = orderOfSetLanes<Width, false>(set);
    EXPECT_EQ(bitsOf(permuted(keys, upwards) == 1) & front, front) << set;
    for (size_t place = 0; place < lanes.size(); ++place) {
      EXPECT_EQ(upwards[place], lanes[place]) << set;
      EXPECT_EQ(downwards[place], lanes[lanes.size() - 1 - place]) << set;
    }
  }
}

TEST(Shapes, LanesAreSortedAndGathered) {
  expectLanesInOrder<4>();
  expectLanesInOrder<8>();
}

TEST(Shapes, TheCircleAgreesWithTheLibrary) {
  for (int step = -512; step <= 512; ++step) {
    const auto [cosine, sine] = onCircle(static_cast<float>(step) / 256);
    ASSERT_NEAR(cosine, std::cos(step * std::numbers::pi / 128), 1e-6);
    ASSERT_NEAR(sine, std::sin(step * std::numbers::pi / 128), 1e-6);
  }
}

TEST(Shapes, RecordsLieAsTheirLayoutSaysAndStopAtTheirEnd) {
  std::array<Hit<8>, 2> packed{};
  std::array<Hit<>, 16> structures{};
  const Hit<4> four{.triangle = {5, 6, 7, 8}};
  for (const auto& hits :
       {Records<Hit>(packed.data(), 11, Layout::Packed), Records<Hit>(structures.data(), 11)}) {
    hits.store(8, four);
    EXPECT_TRUE(sameBits(hits.load<8>(8).triangle, Uints<8>{5, 6, 7, 7, 7, 7, 7, 7}));
  }
  EXPECT_EQ(packed[1].triangle[2], 7U);
  EXPECT_EQ(packed[1].triangle[3], kNoTriangle);
  EXPECT_EQ(structures[10].triangle, 7U);
  EXPECT_EQ(structures[11].triangle, kNoTriangle);
}

class AgentTrace : public OnAgent {
 protected:
  /// Each is a kernel that a GPU must first compile, so it gets the wider ones in the slow test.
  std::vector<Method> methods() const {
    std::vector<Method> all = allMethods();
    std::erase_if(all, [&](Method method) {
      return agent.isGpu() && method.width != (method.traversal < Traversal::Wide ? 1 : 4);
    });
    return all;
  }
  /// The fake driver interprets its kernels.
  size_t scaled(size_t rays) const { return agent.isGpu() ? rays / 8 : rays; }

  /// Gives the number of hits.
  size_t expectHits(const Triangles& triangles, const Rays& rays, const Hits& expected,
                    const std::vector<Method>& ways) {
    Tracer tracer(agent, triangles);
    for (const Method method : ways) {
      SCOPED_TRACE(nameOf(method));
      for (const Layout layout : {Layout::Structures, Layout::Packed})
        EXPECT_EQ(differences(tracer.trace(rays, method, Query::Nearest, layout), expected), 0U);
      size_t wrong = 0;
      const Hits found = tracer.trace(rays, method, Query::Any, Layout::Packed);
      for (size_t index = 0; index < rays.size(); ++index) {
        const Hit<>& hit = found[index];
        wrong += hit.triangle == kNoTriangle
                     ? !sameBits(hit, expected[index])
                     : hit.t < expected[index].t || hit.t > rays[index].to ||
                           hit.t != intersect(Shear(rays[index]), triangles.at(hit.triangle)).t;
      }
      EXPECT_EQ(wrong, 0U) << "of the hits of Query::Any";
    }
    return countHits(expected);
  }
  size_t expectAsBruteForce(const Triangles& triangles, const Rays& rays) {
    return expectHits(triangles, rays, byBruteForce(triangles, rays), methods());
  }

  void expectSameInSoup(const std::vector<Method>& ways) {
    Random random(1);
    Triangles soup;
    for (int count = 0; count < 400; ++count) soup.push_back(random.triangle(0.3F));
    // These tie with the first ones.
    for (size_t number = 0; number < 100; ++number) soup.push_back(soup[number]);
    const Rays rays = raysInto({{-1, -1, -1}, {1, 1, 1}}, scaled(1600) + 3);
    const size_t hits = expectHits(soup, rays, byBruteForce(soup, rays), ways);
    EXPECT_GT(hits, rays.size() / 3);
    EXPECT_LT(hits, rays.size() * 9 / 10);
  }
};

TEST_F(AgentTrace, AllTraversalsWidthsAndLayoutsGiveTheSameHits) { expectSameInSoup(methods()); }

TEST_F(AgentTrace, SlowEveryMethodGivesTheHitsOfTheCpuInALargerScene) {
  const Scene scene = knotGarden(70'000);
  const Rays rays = raysInto(scene.bounds(), 20'003);
  const Hits expected = Tracer(Agent::cpu(), scene.triangles()).trace(rays, {});
  EXPECT_GT(expectHits(scene.triangles(), rays, expected, allMethods()), 5000U);
}

TEST_F(AgentTrace, NoRayLeavesAClosedMeshAtACornerOrAnEdge) {
  const int rings = agent.isGpu() ? 3 : 9;
  for (const auto& [offset, scale] :
       {std::pair{0.0F, 1.0F}, {300, 0.7F}, {0, 1e-9F}, {3e9F, 1e9F}}) {
    const Vec3<> centre = Vec3<>{1, -0.7F, 0.4F} * offset;
    const auto corner = [&](int ring, int step) {
      const auto up = onCircle(toFloats(ring) / toFloats(2 * rings));
      const auto around = onCircle(toFloats(step % 7) / 7);
      const float radius =
          ring % rings == 0 ? 0 : up.sine * (1 + 0.1F * toFloats(step % 7 * ring % 3));
      return centre + Vec3<>{radius * around.cosine, up.cosine, radius * around.sine} * scale;
    };
    Triangles ball;
    for (int ring = 0; ring < rings; ++ring) {
      for (int step = 0; step < 7; ++step) {
        ball.push_back({corner(ring, step), corner(ring + 1, step), corner(ring + 1, step + 1)});
        ball.push_back({corner(ring, step), corner(ring + 1, step + 1), corner(ring, step + 1)});
      }
    }
    Random random(2);
    Rays rays;
    for (const auto& [a, b, c] : ball) {
      const Vec3<> eye = centre + random.point() * (0.2F * scale);
      // The first eight make a beam.
      for (int step = 0; step < (agent.isGpu() ? 4 : 16); ++step) {
        const float share = toFloats(step) * (step < 8 ? 0.002F : 0.0625F);
        rays.push_back({eye, 0, a + (b - a) * share - eye});
      }
    }
    Tracer tracer(agent, ball);
    for (const Method method : methods())
      EXPECT_EQ(countHits(tracer.trace(rays, method)), rays.size())
          << nameOf(method) << " " << scale;
  }
}

TEST_F(AgentTrace, RaysParallelToAnAxisHitAlongSeamsAndInTheFacesOfBoxes) {
  const auto turned = [](Vec3<> point, int turns) {
    for (; turns > 0; --turns) point = {point.z, point.x, point.y};
    return point;
  };
  for (int axis = 0; axis < 3; ++axis) {
    Triangles floor;
    Rays rays;
    for (int cell = 0; cell < 25; ++cell) {
      const int row = cell / 5;
      const auto at = [&](int x, int y, float z) {
        return turned({toFloats(cell % 5 + x - 2), toFloats(row + y - 2), z}, axis);
      };
      rays.push_back({at(0, 0, 3), 0, turned({0, -0.0F, -1}, axis)});
      // It ends on the floor.
      rays.push_back({at(0, 0, -3), 0, turned({-0.0F, 0, 1}, axis), 3});
      if (cell % 5 == 4 || row == 4) continue;
      floor.push_back({at(0, 0, 0), at(1, 0, 0), at(1, 1, 0)});
      floor.push_back({at(0, 0, 0), at(1, 1, 0), at(0, 1, 0)});
    }
    // Within the floor's plane there is nothing to hit.
    rays.push_back({turned({-5, 0, 0}, axis), 0, turned({1, 0, 0}, axis)});
    EXPECT_EQ(expectAsBruteForce(floor, rays), 50U);
  }
}

TEST_F(AgentTrace, BadTrianglesAreLeftOutAndBadRaysMiss) {
  const Triangle<> good{{-9, -9, 5}, {9, -9, 5}, {0, 9, 5}};
  const Triangles triangles{
      {{kNan, -9, 1}, {9, -9, 1}, {0, 9, 1}},   {{-9, -9, 1}, {kInfinity, -9, 1}, {0, 9, 1}},
      {{-9, -9, 1}, {9, -9, 1}, {0, 2e12F, 1}}, {{0, 0, 1}, {0, 0, 1}, {0, 9, 1}},
      {{-1, 0, 1}, {0, 0, 1}, {1, 0, 1}},       good};
  const Vec3<> ahead{0, 0, 1};
  const Rays rays{{{}, 0, {}},
                  {{}, 0, ahead},
                  {{}, 0, {0, kNan, 1}},
                  {{kNan, 0, 0}, 0, ahead},
                  {{}, 0, {0, 0, kInfinity}},
                  {{}, 6, ahead, 4},
                  {{}, kNan, ahead},
                  {{}, 0, ahead, kNan},
                  {{0, 0, -2e12F}, 0, ahead}};
  Hits expected(rays.size());
  expected[1] = byBruteForce({good}, rays)[1];
  expected[1].triangle = 5;
  EXPECT_FLOAT_EQ(expected[1].t, 5);
  expectHits(triangles, rays, expected, methods());
  EXPECT_EQ(Tracer(agent, triangles).tree(TreeKind::Linked).leftOut(), 4U);
}

TEST_F(AgentTrace, TreesOfNoneOrAFewTrianglesAndEmptyArraysOfRaysWork) {
  Random random(3);
  const Rays rays = raysInto({{-1, -1, -1}, {1, 1, 1}}, 32);
  Triangles triangles;
  for (const size_t count : {0, 1, 3, 9}) {
    while (triangles.size() < count) triangles.push_back(random.triangle(3));
    EXPECT_EQ(expectAsBruteForce(triangles, rays) == 0, count == 0);
  }
  expectHits(triangles, {}, {}, methods());
}

TEST_F(AgentTrace, TrianglesThatCannotBeSplitWellKeepWithinTheDepth) {
  const Triangles same(100, {{-1, -1, 0}, {1, -1, 0}, {0, 1, 0}});
  EXPECT_GT(expectAsBruteForce(same, raysInto({{-1, -1, -1}, {1, 1, 1}}, 24)), 0U);

  // The heuristic peels these off a few at a time.
  Triangles nested;
  Rays rays;
  for (int power = -100; power < 39; ++power) {
    const float size = std::ldexp(1.0F, power);
    for (int copy = 0; copy < 2; ++copy)
      nested.push_back({{size, 0, 0}, {0, size, 0}, {0, 0, size}});
    if (power % 10 == 0) rays.push_back({{size, size, size}, 0, {-1, -1, -1}});
  }
  const int depth = Tracer(agent, nested).tree(TreeKind::Linked).depth();
  EXPECT_GT(depth, 32);
  EXPECT_LE(depth, kMaxDepth);
  EXPECT_GT(expectAsBruteForce(nested, rays), 5U);
}

TEST_F(AgentTrace, AKernelOfTheUsersCanWalkTheTree) {
  Tracer tracer(agent, {{{-9, -9, 5}, {9, -9, 5}, {0, 9, 5}}});
  offload::FineVector<float> distances(3);
  const auto kernel = [tree = tracer.tree(TreeKind::Linked).view(),
                       out = distances.data()](int item) {
    Probe<1> probe(tree, {{0, 0, toFloats(4 * item)}, 0, {0, 0, 1}}, Query::Nearest);
    walkSparse(probe);
    out[item] = probe.hit().t;
  };
  parallel_for(tracer.queue, 3, kernel).wait();
  EXPECT_THAT(distances, ElementsAre(testing::FloatEq(5), testing::FloatEq(1), kInfinity));
}

TEST(Tree, TakesUnderAHundredBytesATriangle) {
  // Just past this count an implicit tree doubles.
  for (const size_t count : {11'200, 20'000}) {
    const Triangles triangles = knotGarden(count).triangles();
    Tracer tracer(Agent::cpu(), triangles);
    for (const TreeKind kind :
         {TreeKind::Linked, TreeKind::Implicit, TreeKind::Wide4, TreeKind::Wide8})
      EXPECT_LT(tracer.tree(kind).bytes(), 100 * triangles.size());
  }
}

TEST(Tree, RaysVisitLittleOfItAlsoWithAFarTriangleOrFromFarAway) {
  const Scene scene = knotGarden(20'000);
  Triangles triangles = scene.triangles();
  triangles.push_back({{1e11F, 0, 0}, {1e11F, 1e9F, 0}, {1e11F, 0, 1e9F}});
  Tracer tracer(Agent::cpu(), triangles);
  const Rays near = raysInto(scene.bounds(), 400);
  // The whole scene lies between the rays of this beam.
  Rays far;
  for (int lane = 0; lane < 8; ++lane) {
    const auto [cosine, sine] = onCircle(toFloats(lane) / 8);
    far.push_back({{3e3F, 3e3F, 3e3F}, 0, {40 * cosine - 3e3F, -3e3F, 40 * sine - 3e3F}});
  }
  for (const Method method : {Method{Traversal::Stack, 1}, Method{Traversal::Beam, 8}}) {
    for (const Rays& rays : {near, far}) {
      tracer.trace(rays, method);
      EXPECT_GE(tracer.allVisits(), rays.size());
      EXPECT_LT(tracer.allVisits(), 40 * rays.size());
    }
  }
}

TEST(Tree, RefusesWhatDoesNotFit) {
  Tracer tracer(Agent::cpu(), {});
  const auto refusal = [&](Method method, uint32_t hits) {
    return refusalOf([&] {
      tracer.tree(TreeKind::Linked)
          .trace(tracer.queue, method, Query::Any, {nullptr, 0}, {nullptr, hits});
    });
  };
  EXPECT_THAT(refusal({Traversal::ImplicitA}, 0), HasSubstr("another kind of tree"));
  EXPECT_THAT(refusal({Traversal::Beam, 1}, 0), HasSubstr("a width of 4 or 8"));
  EXPECT_THAT(refusal({Traversal::Stack, 2}, 0), HasSubstr("not 2"));
  EXPECT_THAT(refusal({}, 1), HasSubstr("0 rays for 1 hits"));
  EXPECT_THAT(refusalOf([] { knotGarden(kMaxTriangles + 1); }), HasSubstr("100000000 triangles"));
}

/// Two right answers may differ for a ray that grazes an edge, or between triangles at one place.
void expectAsEmbree(const Scene& scene, size_t count) {
  const Triangles triangles = scene.triangles();
  const Box<> box = scene.bounds();
  const float size = length(box.high - box.low);
  Rays rays = raysInto(box, count);
  // Embree starts no ray behind its origin.
  for (Ray<>& ray : rays) ray.from = max(ray.from, 0.0F), ray.to = max(ray.to, 0.0F);
  std::vector<Ray<8>> packets;
  for (size_t first = 0; first < count; first += 8) packets.push_back(packOf<8>(rays, first));
  std::vector<Hit<8>> nearest(packets.size()), blocked(packets.size());
  const bench::Embree embree(triangles, true);
  embree.trace(packets, nearest, Query::Nearest);
  embree.trace(packets, blocked, Query::Any);

  Tracer tracer(Agent::cpu(), triangles);
  const Hits hits = tracer.trace(rays, {});
  const Hits anyHits = tracer.trace(rays, {}, Query::Any);
  size_t grazing = 0;
  for (size_t index = 0; index < count; ++index) {
    const Hit<>& ours = hits[index];
    const Hit<> theirs = laneOf(nearest[index / 8], static_cast<int>(index % 8));
    if (ours.triangle != theirs.triangle) {
      const Hit<>& first = ours.t < theirs.t ? ours : theirs;
      if (abs(ours.t - theirs.t) * length(rays[index].direction) < 1e-5F * size) continue;
      EXPECT_LT(min(min(first.u, first.v), 1 - first.u - first.v), 1e-3F) << "ray " << index;
      ++grazing;
      continue;
    }
    const bool misses = ours.triangle == kNoTriangle;
    ASSERT_EQ(anyHits[index].triangle == kNoTriangle, misses);
    ASSERT_EQ(blocked[index / 8].triangle[index % 8] == kNoTriangle, misses);
    if (misses) continue;
    // Across the triangle, since a flat ray makes any error longer along it.
    const auto& [a, b, c] = triangles[ours.triangle];
    const float rate = abs(dot(normalised(cross(b - a, c - a)), rays[index].direction));
    const float tolerance = 1e-5F * size / rate;
    ASSERT_NEAR(ours.t, theirs.t, tolerance) << "ray " << index;
    // In slivers Embree's own u and v stray from the point at its t.
    const Vec3<> point = rays[index].origin + rays[index].direction * theirs.t;
    ASSERT_LT(length(a + (b - a) * ours.u + (c - a) * ours.v - point),
              tolerance * length(rays[index].direction))
        << "ray " << index;
  }
  EXPECT_LE(grazing, count / 10'000);
  EXPECT_GT(countHits(hits), count / 10);
  for (const Method method : allMethods())
    EXPECT_EQ(differences(tracer.trace(rays, method), hits), 0U) << nameOf(method);
  std::puts(formatted("{} triangles: {} of {} rays hit; {} grazed an edge and differ",
                      triangles.size(), countHits(hits), count, grazing)
                .c_str());
}

TEST(Embree, AgreesOnRealMeshes) {
  if (!bench::Embree::isInstalled()) GTEST_SKIP() << "Embree 3 is not installed";
  const std::string assimp = std::string(kAssimpModels) + "OBJ/";
  for (const std::string& file : {std::string(kBunny), assimp + "WusonOBJ.obj",
                                  assimp + "spider.obj", assimp + "regr01.obj"}) {
    if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is not installed";
    SCOPED_TRACE(file);
    std::vector<std::string> warnings;
    expectAsEmbree(sceneOf(loadObj(file, warnings)), 10'000);
  }
}

TEST(Embree, SlowAgreesOnFiveMillionTriangles) {
  if (!bench::Embree::isInstalled()) GTEST_SKIP() << "Embree 3 is not installed";
  expectAsEmbree(knotGarden(5'005'000), 200'000);
}

}  // namespace
}  // namespace twofold::rays::test
