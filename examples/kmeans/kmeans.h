// k-means as Li, Lee and Vetter structure it: the device assigns the points and leaves partial
// sums, and the host reduces those to new centres. It uses only Twofold's public interface.
#pragma once

#include <twofold/guards.h>

#include "kmeans/points.h"

namespace twofold::kmeans {

struct Clustering {
  std::vector<float> centres;
  std::vector<int32_t> membership;
  uint32_t iterations = 0;
};

struct Stopping {
  uint32_t mostIterations = 500;
  /// As soon as no point changes its cluster.
  bool whenStable = true;
};

enum class GuardSet : uint8_t {
  /// The paper's: a checksum on feature, and a range on partial_new_centers_len.
  Two,
  /// Exact guards on all arrays. Only for the cooperative placement.
  Five,
};

struct GuardChoice {
  GuardPlacement placement = GuardPlacement::Cooperative;
  GuardSet set = GuardSet::Two;
  /// Iterations for one pass over feature.
  uint32_t spread = 32;
};

struct Array {
  std::string name;
  Buffer buffer;
};

class KMeans {
 public:
  /// Uploads the points. They and the session must outlive it, and it its guards.
  KMeans(Session& session, const Points& points, uint32_t clusters);
  KMeans(const KMeans&) = delete;
  KMeans& operator=(const KMeans&) = delete;

  std::vector<Array> arrays() const;
  Guards guard(const GuardChoice& choice);
  /// From the first points as centres. Throws GuardAlarm.
  Clustering run(Guards& guards, const Stopping& stopping = {});

  /// What a run of so many iterations moves, without its guards and the upload of the points.
  GuardCosts transfers(uint32_t iterations) const;

 private:
  struct Shape {
    Shape(const Points& data, uint32_t k);

    uint32_t cells() const { return clusters * features; }

    uint32_t points;
    uint32_t features;
    uint32_t clusters;
    uint32_t slices = 0;
    uint32_t tilePoints = 0;
    uint32_t groupPoints = 0;
    uint32_t groups = 0;
  };

  std::vector<float> firstCentres() const;
  void guardExactly(Guards& guards);
  /// Returns how many points changed their cluster.
  uint64_t reduce(std::vector<float>& centres) const;

  Session* session_;
  const Points* points_;
  Shape shape_;
  Kernel kernel_;
  // The host's copies of the partial results: a row for each group.
  std::vector<float> sums_;
  std::vector<uint32_t> counts_;
  Buffer feature_;
  Buffer clusters_;
  Buffer membership_;
  Buffer partialNewCenters_;
  Buffer partialNewCentersLen_;
  bool seals_ = false;
};

}  // namespace twofold::kmeans
