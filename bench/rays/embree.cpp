#include "bench/rays/embree.h"

#include <twofold/offload/queue.h>

#ifdef TWOFOLD_HAS_EMBREE
#include <numeric>

#include <dlfcn.h>
#include <embree3/rtcore.h>

namespace twofold::bench {
namespace {

using namespace rays;

void* library() {
  static void* const handle = dlopen("libembree3.so.3", RTLD_NOW);
  return handle;
}

template <class Function>
Function* lookUp(const char* name) {
  void* address = library() ? dlsym(library(), name) : nullptr;
  if (!address) throw Error(std::string("libembree3.so.3 is missing, or has no ") + name);
  return reinterpret_cast<Function*>(address);
}

#define EMBREE(name)                                             \
  [] {                                                           \
    static auto* const function = lookUp<decltype(name)>(#name); \
    return function;                                             \
  }()

constexpr size_t kPacketsInStream = 8;

struct Tracing {
  void inPackets(std::span<const Ray<8>> rays, std::span<Hit<8>> hits, bool asStream) {
    alignas(32) static constexpr std::array kAll{-1, -1, -1, -1, -1, -1, -1, -1};
    std::array<RTCRayHit8, kPacketsInStream> all;
    const auto count = static_cast<uint32_t>(rays.size());
    for (uint32_t index = 0; index < count; ++index) {
      // Its first eight fields are those of Ray, but for the time.
      RTCRayHit8& packet = all[index];
      std::memcpy(&packet.ray, &rays[index], sizeof(Ray<8>));
      std::memcpy(packet.ray.tfar, &rays[index].to, sizeof packet.ray.tfar);
      for (int lane = 0; lane < 8; ++lane) {
        packet.ray.time[lane] = 0;
        packet.ray.flags[lane] = 0;
        packet.ray.mask[lane] = packet.hit.geomID[lane] = packet.hit.primID[lane] = UINT32_MAX;
      }
    }
    if (asStream && query == Query::Any) {
      EMBREE(rtcOccludedNM)(scene, &context, reinterpret_cast<RTCRayN*>(all.data()), 8, count,
                            sizeof(RTCRayHit8));
    } else if (asStream) {
      EMBREE(rtcIntersectNM)(scene, &context, reinterpret_cast<RTCRayHitN*>(all.data()), 8, count,
                             sizeof(RTCRayHit8));
    }
    for (uint32_t index = 0; index < count; ++index) {
      RTCRayHit8& packet = all[index];
      if (!asStream && query == Query::Any)
        EMBREE(rtcOccluded8)(kAll.data(), scene, &context, &packet.ray);
      if (!asStream && query == Query::Nearest)
        EMBREE(rtcIntersect8)(kAll.data(), scene, &context, &packet);
      const auto t = std::bit_cast<Floats<8>>(packet.ray.tfar);
      if (query == Query::Any) {
        hits[index] = {.triangle = t < 0.0F ? 0U : Uints<8>(kNoTriangle)};
      } else {
        hits[index] = {t, std::bit_cast<Floats<8>>(packet.hit.u),
                       std::bit_cast<Floats<8>>(packet.hit.v),
                       std::bit_cast<Uints<8>>(packet.hit.primID)};
      }
    }
  }

  void oneByOne(std::span<const Ray<8>> rays, std::span<Hit<8>> hits, bool asStream) {
    std::array<RTCRayHit, 8 * kPacketsInStream> all;
    const auto count = static_cast<uint32_t>(8 * rays.size());
    for (uint32_t index = 0; index < count; ++index) {
      const auto [origin, from, direction, to] =
          laneOf(rays[index / 8], static_cast<int>(index % 8));
      all[index].ray = {origin.x,    origin.y,    origin.z, from, direction.x,
                        direction.y, direction.z, 0,        to,   UINT32_MAX};
      all[index].hit.geomID = all[index].hit.primID = kNoTriangle;
    }
    if (asStream && query == Query::Any) {
      EMBREE(rtcOccluded1M)(scene, &context, &all[0].ray, count, sizeof(RTCRayHit));
    } else if (asStream) {
      EMBREE(rtcIntersect1M)(scene, &context, all.data(), count, sizeof(RTCRayHit));
    }
    for (uint32_t index = 0; index < count; ++index) {
      RTCRayHit& one = all[index];
      if (!asStream && query == Query::Any) EMBREE(rtcOccluded1)(scene, &context, &one.ray);
      if (!asStream && query == Query::Nearest) EMBREE(rtcIntersect1)(scene, &context, &one);
      Hit<> hit;
      if (one.ray.tfar < 0) hit.triangle = 0;
      if (one.hit.primID != kNoTriangle) hit = {one.ray.tfar, one.hit.u, one.hit.v, one.hit.primID};
      setLane(hits[index / 8], static_cast<int>(index % 8), hit);
    }
  }

  RTCScene scene;
  Query query;
  RTCIntersectContext context{};
};

}  // namespace

bool Embree::isInstalled() { return library() != nullptr; }

Embree::Embree(std::span<const Triangle<>> triangles, bool watertight) {
  RTCDevice device = EMBREE(rtcNewDevice)(nullptr);
  if (!device) throw Error("Embree did not start");
  device_.reset(device, EMBREE(rtcReleaseDevice));
  RTCScene scene = EMBREE(rtcNewScene)(device);
  scene_.reset(scene, EMBREE(rtcReleaseScene));
  if (watertight) EMBREE(rtcSetSceneFlags)(scene, RTC_SCENE_FLAG_ROBUST);

  const std::shared_ptr<RTCGeometryTy> mesh(
      EMBREE(rtcNewGeometry)(device, RTC_GEOMETRY_TYPE_TRIANGLE), EMBREE(rtcReleaseGeometry));
  const size_t corners = 3 * triangles.size();
  void* positions = EMBREE(rtcSetNewGeometryBuffer)(mesh.get(), RTC_BUFFER_TYPE_VERTEX, 0,
                                                    RTC_FORMAT_FLOAT3, sizeof(Vec3<>), corners);
  auto* indices = static_cast<uint32_t*>(EMBREE(rtcSetNewGeometryBuffer)(
      mesh.get(), RTC_BUFFER_TYPE_INDEX, 0, RTC_FORMAT_UINT3, 3 * sizeof(uint32_t), corners / 3));
  if (!positions || !indices) throw Error("Embree has no room for the scene");
  std::memcpy(positions, triangles.data(), triangles.size_bytes());
  std::iota(indices, indices + corners, 0);
  EMBREE(rtcCommitGeometry)(mesh.get());
  EMBREE(rtcAttachGeometry)(scene, mesh.get());
  EMBREE(rtcCommitScene)(scene);
  if (EMBREE(rtcGetDeviceError)(device) != RTC_ERROR_NONE) throw Error("Embree refused the scene");
}

void Embree::trace(std::span<const Ray<8>> rays, std::span<Hit<8>> hits, Query query, Call call,
                   bool coherent) const {
  const size_t streams = (rays.size() + kPacketsInStream - 1) / kPacketsInStream;
  offload::detail::spreadOverThreads(streams, [&](uint64_t firstStream, uint64_t endStream) {
    Tracing tracing{static_cast<RTCScene>(scene_.get()), query};
    rtcInitIntersectContext(&tracing.context);
    if (coherent) tracing.context.flags = RTC_INTERSECT_CONTEXT_FLAG_COHERENT;
    for (uint64_t stream = firstStream; stream < endStream; ++stream) {
      const size_t first = stream * kPacketsInStream;
      const size_t count = std::min(kPacketsInStream, rays.size() - first);
      if (call == Call::Single || call == Call::Stream) {
        tracing.oneByOne(rays.subspan(first, count), hits.subspan(first), call == Call::Stream);
      } else {
        tracing.inPackets(rays.subspan(first, count), hits.subspan(first),
                          call == Call::PacketStream);
      }
    }
  });
}

}  // namespace twofold::bench
#else
namespace twofold::bench {

bool Embree::isInstalled() { return false; }

Embree::Embree(std::span<const rays::Triangle<>>, bool) {
  throw UsageError("this build was made without Embree 3's headers");
}

void Embree::trace(std::span<const rays::Ray<8>>, std::span<rays::Hit<8>>, rays::Query, Call,
                   bool) const {}

}  // namespace twofold::bench
#endif
