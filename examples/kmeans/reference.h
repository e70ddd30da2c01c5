// Lloyd's algorithm on the CPU, written plainly. It shares no code with KMeans.
#pragma once

#include "kmeans/kmeans.h"

namespace twofold::kmeans {

Clustering clusterOnHost(const Points& points, uint32_t clusters, const Stopping& stopping = {});

/// Empty if they agree. Sums are rounded differently, so one point in a thousand may lie on the
/// other side of a border, and a centre may be off by a thousandth of its feature's range.
std::string differenceBetween(const Points& points, const Clustering& found,
                              const Clustering& reference);

}  // namespace twofold::kmeans
