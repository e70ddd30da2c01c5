// Intel's Embree 3, as a reference for hits and a baseline for time.
#pragma once

#include <memory>
#include <span>

#include <twofold/rays/nodes.h>
#include <twofold/rays/records.h>

namespace twofold::bench {

class Embree {
 public:
  /// Its ways to take rays.
  enum class Call : uint8_t { Single, Packet, Stream, PacketStream };

  static bool isInstalled();
  /// Its default is faster, and not watertight.
  Embree(std::span<const rays::Triangle<>> triangles, bool watertight);

  /// On the threads that offload's kernels use. Rays are packed, and fill their last Ray<8>. For
  /// Query::Any a hit's triangle is 0.
  void trace(std::span<const rays::Ray<8>> rays, std::span<rays::Hit<8>> hits, rays::Query query,
             Call call = Call::Single, bool coherent = false) const;

 private:
  std::shared_ptr<void> device_, scene_;
};

}  // namespace twofold::bench
