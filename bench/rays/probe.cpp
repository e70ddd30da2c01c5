// The suite rays. It is a program of its own, so that `twofold` does not depend on oneTBB. Lines
// that start with "=" are results, and the others are for the user.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>

#include <twofold/rays/mapping.h>
#include <twofold/rays/scene.h>

#include "bench/rays/embree.h"
#include "bench/timing.h"
#include "report/table.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

using namespace rays;
using offload::Agent;

struct Size {
  size_t triangles;
  uint32_t width, height;
  size_t samples;
};

struct Case {
  const char* name;
  bool coherent;
  Query query;
};

constexpr std::array kCases{
    Case{"coherent-nearest", true, Query::Nearest}, Case{"coherent-any", true, Query::Any},
    Case{"shuffled-nearest", false, Query::Nearest}, Case{"shuffled-any", false, Query::Any}};
constexpr std::array kTreeNames{"linked", "implicit", "wide4", "wide8"};

std::string nameOf(Method method) {
  return formatted("{}:{}", kTraversalNames.at(static_cast<size_t>(method.traversal)),
                   method.width);
}

/// Eight neighbours are 2 x 4 pixels, and 32 are 8 x 4.
std::vector<Ray<8>> cameraRays(const Camera& camera, const Size& size, bool coherent) {
  std::vector<Ray<>> single;
  const float width = toFloats(size.width);
  const float height = toFloats(size.height);
  for (uint32_t index = 0; index < size.width * size.height; ++index) {
    const uint32_t row = index / (4 * size.width) * 4 + index % 4;
    single.push_back(camera.rayAt<1>((toFloats(index / 4 % size.width) + 0.5F) / width,
                                     (toFloats(row) + 0.5F) / height, width / height));
  }
  if (!coherent) std::ranges::shuffle(single, std::mt19937(size.width));
  std::vector<Ray<8>> packed(single.size() / 8);
  for (size_t index = 0; index < single.size(); ++index)
    setLane(packed[index / 8], static_cast<int>(index % 8), single[index]);
  return packed;
}

/// A processor with its trees, and the rays in its own memory.
class Side {
 public:
  Side(const char* name, Agent agent, Scheme scheme, const std::vector<Triangle<>>& triangles)
      : name_(name),
        queue_(agent, scheme),
        triangles_(&triangles),
        isProtected_(scheme != Scheme::None) {}

  const char* name() const { return name_; }
  Method usualMethod() const { return Mapping::on(queue_.agent()).method(); }
  void take(const std::vector<Ray<8>>& rays) {
    count_ = static_cast<uint32_t>(8 * rays.size());
    rays_ = Storage::copyOf(queue_, rays);
    hits_ = Storage(queue_, Records<Hit>::bytesFor(count_));
  }

  double milliseconds(Method method, Query query) {
    const Bvh& tree = treeOf(method.treeKind());
    const bool needsMany = queue_.agent().isGpu() && count_ > 100'000;
    return millisecondsPerLaunch(
        needsMany ? 10 : 1,
        [&] {
          tree.trace(queue_, method, query, {rays_.as(), count_, Layout::Packed},
                     {hits_.as(), count_, Layout::Packed});
        },
        [&] { queue_.finish(); });
  }

  std::vector<Hit<8>> hits() {
    if (isProtected_ && queue_.record().unprotectedLaunches != 0)
      throw Error(formatted("{} ran unprotected", name_));
    std::vector<Hit<8>> copy(count_ / 8);
    queue_.copy(copy.data(), hits_.as(), hits_.size()).wait();
    return copy;
  }

 private:
  const Bvh& treeOf(TreeKind kind) {
    if (trees_.contains(kind)) return trees_.at(kind);
    const double time =
        millisecondsOf([&] { trees_.try_emplace(kind, queue_, *triangles_, kind); });
    const Bvh& tree = trees_.at(kind);
    std::puts(formatted("{} tree for {}: built in {:.2f} s, {:.1f} bytes a triangle, depth {}",
                        kTreeNames.at(static_cast<size_t>(kind)), name(), time / 1000,
                        static_cast<double>(tree.bytes()) / static_cast<double>(triangles_->size()),
                        tree.depth())
                  .c_str());
    return tree;
  }

  const char* name_;
  offload::Queue queue_;
  const std::vector<Triangle<>>* triangles_;
  bool isProtected_;
  std::map<TreeKind, Bvh> trees_;
  Storage rays_, hits_;
  uint32_t count_ = 0;
};

/// Embree runs each case in the way that a pilot finds fastest.
Contender fastestOf(const std::vector<Contender>& ways) {
  const std::vector<Result> pilot = timeSideBySide("", ways, 3);
  return ways[std::ranges::min_element(pilot, {}, &Result::medianMs) - pilot.begin()];
}

void expectAgreement(const std::vector<Hit<8>>& hits, const std::vector<Hit<8>>& reference,
                     Query query, size_t allowed, const std::string& what) {
  size_t differences = 0;
  for (size_t packet = 0; packet < hits.size(); ++packet) {
    const Uints<8> one = hits[packet].triangle;
    const Uints<8> other = reference[packet].triangle;
    differences += std::popcount(bitsOf(
        query == Query::Any ? (one == kNoTriangle) != (other == kNoTriangle) : one != other));
  }
  if (differences > allowed) throw Error(formatted("{} differs in {} hits", what, differences));
}

void runCase(const Case& test, const std::vector<Ray<8>>& rays, std::span<Side> sides,
             const Embree* embree, size_t samples) {
  std::vector<Contender> contenders;
  std::vector<std::string> variants;
  std::vector<Hit<8>> reference(rays.size());
  if (embree) {
    const auto way = [&](const char* name, Embree::Call call) {
      const auto trace = [&, call] {
        embree->trace(rays, reference, test.query, call, test.coherent);
      };
      return Contender{name, [trace] { return millisecondsOf(trace); }};
    };
    contenders.push_back(fastestOf(
        {way("single", Embree::Call::Single), way("packets", Embree::Call::Packet),
         way("streams", Embree::Call::Stream), way("packet streams", Embree::Call::PacketStream)}));
    variants.emplace_back("embree");
  }
  for (Side& side : sides) {
    side.take(rays);
    const Method method = side.usualMethod();
    contenders.push_back(
        {nameOf(method), [&, method] { return side.milliseconds(method, test.query); }});
    variants.emplace_back(side.name());
  }

  const std::vector<Result> results = timeSideBySide(test.name, contenders, samples);
  // Embree's default lets a ray at an edge take either triangle, or none.
  if (embree)
    expectAgreement(sides[0].hits(), reference, test.query, 1 + rays.size() / 100, "Embree");
  for (Side& side : sides.subspan(1))
    expectAgreement(side.hits(), sides[0].hits(), test.query, 0, side.name());
  std::vector<std::string> rates;
  for (size_t index = 0; index < results.size(); ++index) {
    const Result& row = results[index];
    std::puts(formatted("= {} {} {} {} {} {}", test.name, variants[index], row.medianMs, row.ratio,
                        row.spread, row.samples)
                  .c_str());
    rates.push_back(formatted("{} ({}) {:.1f}", variants[index], row.variant,
                              8e-3 * static_cast<double>(rays.size()) / row.medianMs));
  }
  std::puts(formatted("{}, million rays a second: {}", test.name, join(rates, ", ")).c_str());
}

/// On the GPU it leaves out the packets of those traversals that can take a single ray.
void compareTraversals(const Camera& camera, const Size& size, Side& side, bool onGpu) {
  std::vector<Method> methods = allMethods();
  std::erase_if(methods, [&](Method method) {
    return onGpu && method.width != 1 && method.traversal != Traversal::Wide &&
           method.traversal != Traversal::Beam;
  });
  std::vector<Contender> contenders;
  contenders.reserve(methods.size());
  for (const Method method : methods)
    contenders.push_back(
        {nameOf(method), [&, method] { return side.milliseconds(method, Query::Nearest); }});
  std::vector<TableRow> rows(methods.size() + 1);
  rows[0] = {"million rays a second", "coherent", "shuffled"};
  for (const bool coherent : {true, false}) {
    std::vector<Ray<8>> rays = cameraRays(camera, size, coherent);
    // Packets are slow on these.
    if (!onGpu && !coherent) rays.resize(rays.size() / 8);
    side.take(rays);
    const std::vector<Result> results = timeSideBySide("", contenders, 3);
    for (size_t index = 0; index < results.size(); ++index) {
      const Result& row = results[index];
      if (coherent) rows[index + 1].push_back(row.variant);
      rows[index + 1].push_back(
          formatted("{:.1f}", 8e-3 * static_cast<double>(rays.size()) / row.medianMs));
    }
  }
  std::fputs(formatTable(rows, "lrr").c_str(), stdout);
}

void run(bool withGpu, bool quick, const std::string& onlyCase) {
  if (withGpu && !Agent::gpu()) throw UsageError("ray tracing on a GPU needs CUDA");
  const bool comparesTraversals = onlyCase == "traversals";
  const auto isWanted = [&](const Case& test) {
    return onlyCase.empty() || onlyCase == test.name ||
           (comparesTraversals && &test == kCases.data());
  };
  if (std::ranges::none_of(kCases, isWanted)) return;
  const Size size = quick ? Size{3000, 16, 8, 3} : Size{1'000'000, 1280, 720, 11};
  const Scene scene = knotGarden(size.triangles);
  const std::vector<Triangle<>> triangles = scene.triangles();
  std::puts(formatted("{} triangles, {} rays, {} threads", triangles.size(),
                      size.width * size.height, Agent::cpu().units())
                .c_str());
  std::optional<Embree> embree;
  if (Embree::isInstalled()) {
    const double time = millisecondsOf([&] { embree.emplace(triangles, false); });
    std::puts(formatted("Embree's tree: built in {:.2f} s", time / 1000).c_str());
  } else {
    std::puts("Embree 3 is not installed, so the CPU is the baseline.");
  }
  std::vector<Side> sides;
  sides.emplace_back("cpu", Agent::cpu(), Scheme::None, triangles);
  if (withGpu) {
    sides.emplace_back("gpu", *Agent::gpu(), Scheme::None, triangles);
    sides.emplace_back("gpu-diverse", *Agent::gpu(), Scheme::Diverse, triangles);
  }
  for (const Case& test : kCases) {
    if (!isWanted(test)) continue;
    runCase(test, cameraRays(scene.cameras[0], size, test.coherent), sides,
            embree ? &*embree : nullptr, size.samples);
  }
  if (comparesTraversals)
    compareTraversals(scene.cameras[0], size, sides[withGpu ? 1 : 0], withGpu);
}

}  // namespace
}  // namespace twofold::bench

int main(int count, char** words) try {
  if (count < 3) throw twofold::UsageError("usage: twofold-rays-probe cpu|gpu quick|full [CASE]");
  using namespace std::string_view_literals;
  twofold::bench::run(words[1] == "gpu"sv, words[2] == "quick"sv, count > 3 ? words[3] : "");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
