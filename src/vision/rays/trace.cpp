// A kernel for each traversal and width.
#include <twofold/offload/parallel_for.h>
#include <twofold/rays/bvh.h>
#include <twofold/rays/traversals.h>
#include <twofold/rays/wide_traversal.h>

#include "support/arithmetic.h"
#include "vision/rays/interleaved_walk.h"
#include "vision/rays/widths.h"

namespace twofold::rays {
namespace {

constexpr uint32_t kGroupSize = 64;
constexpr const char* kKernelName = "intersect";

struct Job {
  template <int Width>
  void store(uint32_t first, const Hit<Width>& found, Uints<Width> visited) const {
    hits.store(first, found);
    if (!visits) return;
    const auto counts = std::bit_cast<std::array<uint32_t, Width>>(visited);
    for (uint32_t lane = 0; lane < Width && first + lane < rays.size(); ++lane)
      visits[first + lane] = counts[lane];
  }

  BvhView tree;
  Records<Ray> rays;
  Records<Hit> hits;
  uint32_t* visits;
  Query query;
};

template <Traversal Way, int Width>
void walk(Probe<Width>& probe, const offload::GroupItem<1>& item) {
  if constexpr (Way == Traversal::Stack) {
    std::array<Link, kMaxDepth> stack;
    walkWithStack(probe, stack.data());
  } else if constexpr (Way == Traversal::GroupStack) {
    // Interleaved, so that neighbours use different banks.
    walkWithStack(probe, &offload::launchMemory<Link>(item)[item.localIndex()], kGroupSize);
  } else if constexpr (Way == Traversal::Trail) {
    walkWithTrail<0>(probe);
  } else if constexpr (Way == Traversal::ShortStack) {
    walkWithTrail<4>(probe);
  } else if constexpr (Way == Traversal::Parents) {
    walkWithParents(probe);
  } else if constexpr (Way == Traversal::Sparse) {
    walkSparse(probe);
  } else if constexpr (Way == Traversal::ImplicitA) {
    walkImplicitA(probe);
  } else {
    walkImplicitB(probe);
  }
}

template <Traversal Way>
offload::Future tracePackets(offload::Queue& queue, const Job& job, int width,
                             size_t groupBytes = 0) {
  return atWidth(width, [&]<int Width> {
    const offload::Range packets(divideRoundingUp<uint32_t>(job.rays.size(), Width));
    const auto kernel = [job](const offload::GroupItem<1>& item) {
      if (!item.inRange()) return;
      const uint32_t first = item.x() * Width;
      Probe<Width> probe(job.tree, job.rays.load<Width>(first), job.query);
      walk<Way>(probe, item);
      job.store(first, probe.hit(), probe.visits());
    };
    return parallel_for(queue, packets.inGroupsOf(kGroupSize).withMemory(groupBytes), kernel,
                        kKernelName);
  });
}

template <int Width>
offload::Future traceWide(offload::Queue& queue, const Job& job) {
  const auto kernel = [job](int ray) {
    uint32_t visits = 0;
    const Hit<> hit = walkWide<Width>(job.tree, job.rays.load(ray), job.query, visits);
    job.store(ray, hit, visits);
  };
  return parallel_for(queue, job.rays.size(), kernel, kKernelName);
}

/// As walkBeam does for each packet of a batch, but the rays that are in no beam go in turns.
template <int Width, Query Asked>
void walkBatch(const Job& job, uint32_t start) {
  InterleavedWalk<Width, Asked> others(job.tree);
  const uint32_t end = start + std::min(kInterleavedRays, job.rays.size() - start);
  for (uint32_t first = start; first < end; first += Width) {
    const Ray<Width> rays = job.rays.load<Width>(first);
    const Slabs<Width> slabs(rays);
    Uints<Width> visits = 0;
    Hit<Width> hits;
    if (detail::isBeam(rays, slabs)) {
      hits = detail::walkTogether(job.tree, rays, slabs, Asked, visits);
    } else {
      detail::forEachAlone(rays, slabs, [&](int lane, const detail::LoneProbe<Width>& probe) {
        if (first + lane < end) others.add(first + lane, probe);
      });
    }
    job.store(first, hits, visits);
  }
  for (const auto& walker : others.run()) job.store(walker.ray, walker.probe.hit, walker.visits);
}

template <int Width>
offload::Future traceBatches(offload::Queue& queue, const Job& job) {
  const auto kernel = [job](int batch) {
    if (!TWOFOLD_ON_GPU) {
      const uint32_t start = batch * kInterleavedRays;
      job.query == Query::Any ? walkBatch<Width, Query::Any>(job, start)
                              : walkBatch<Width, Query::Nearest>(job, start);
    }
  };
  return parallel_for(queue, divideRoundingUp(job.rays.size(), kInterleavedRays), kernel,
                      kKernelName);
}

template <int Width>
offload::Future traceBeams(offload::Queue& queue, const Job& job) {
  if (!queue.agent().isGpu()) return traceBatches<Width>(queue, job);
  const auto kernel = [job](int packet) {
    const uint32_t first = packet * Width;
    Uints<Width> visits = 0;
    const Hit<Width> hits = walkBeam(job.tree, job.rays.load<Width>(first), job.query, visits);
    job.store(first, hits, visits);
  };
  return parallel_for(queue, divideRoundingUp<uint32_t>(job.rays.size(), Width), kernel,
                      kKernelName);
}

}  // namespace

TreeKind Method::treeKind() const {
  checkWidth(width);
  if (traversal == Traversal::ImplicitA || traversal == Traversal::ImplicitB)
    return TreeKind::Implicit;
  if (traversal < Traversal::Wide) return TreeKind::Linked;
  if (!exists()) throw UsageError("the wide and the beam traversal need a width of 4 or 8");
  return width == 4 ? TreeKind::Wide4 : TreeKind::Wide8;
}

std::vector<Method> allMethods() {
  std::vector<Method> methods;
  for (size_t index = 0; index < kTraversalNames.size(); ++index) {
    const auto traversal = static_cast<Traversal>(index);
    for (const int width : {1, 4, 8}) {
      if (const Method method{traversal, width}; method.exists()) methods.push_back(method);
    }
  }
  return methods;
}

offload::Future Bvh::trace(offload::Queue& queue, Method method, Query query, Records<Ray> rays,
                           Records<Hit> hits, uint32_t* visits) const {
  const TreeKind needed = method.treeKind();
  if (needed != kind_ && (needed != TreeKind::Linked || kind_ != TreeKind::Implicit)) {
    throw UsageError(formatted("the traversal {} at width {} needs another kind of tree",
                               kTraversalNames.at(static_cast<size_t>(method.traversal)),
                               method.width));
  }
  if (rays.size() != hits.size())
    throw UsageError(formatted("there are {} rays for {} hits", rays.size(), hits.size()));

  const Job job{view(), rays, hits, visits, query};
  const int width = method.width;
  using enum Traversal;
  switch (method.traversal) {
    case Stack: return tracePackets<Stack>(queue, job, width);
    case GroupStack:
      return tracePackets<GroupStack>(queue, job, width, sizeof(Link) * kGroupSize * depth_);
    case Trail: return tracePackets<Trail>(queue, job, width);
    case ShortStack: return tracePackets<ShortStack>(queue, job, width);
    case Parents: return tracePackets<Parents>(queue, job, width);
    case Sparse: return tracePackets<Sparse>(queue, job, width);
    case ImplicitA: return tracePackets<ImplicitA>(queue, job, width);
    case ImplicitB: return tracePackets<ImplicitB>(queue, job, width);
    case Wide: return width == 4 ? traceWide<4>(queue, job) : traceWide<8>(queue, job);
    case Beam: break;
  }
  return width == 4 ? traceBeams<4>(queue, job) : traceBeams<8>(queue, job);
}

}  // namespace twofold::rays
