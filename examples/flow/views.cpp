#include "flow/views.h"

#include "report/table.h"
#include "support/text.h"

namespace twofold::flow {
namespace {

std::string megabytes(size_t bytes) {
  return formatted("{:.1f}", static_cast<double>(bytes) / 1e6);
}

std::string timeIfMeasured(double milliseconds) {
  return milliseconds == 0 ? "-" : formatted("{:.2f}", milliseconds);
}

}  // namespace

std::string toTables(const TilingReport& report) {
  std::vector<TableRow> clusters{{"launches", "MB", "RAW/WAR/WAW", "strips (MB)", "sub-launches",
                                  "whole (ms)", "tiled (ms)", "simulated hits", "kept"}};
  for (const ClusterReport& cluster : report.clusters) {
    const DependencyCounts& counts = cluster.dependencies;
    clusters.push_back(
        {formatted("{}-{}", cluster.firstLaunch, cluster.firstLaunch + cluster.launches - 1),
         megabytes(cluster.footprintBytes),
         formatted("{}/{}/{}", counts.readAfterWrite, counts.writeAfterRead,
                   counts.writeAfterWrite),
         formatted("{} x {}", cluster.queues, megabytes(cluster.stripBytes)),
         std::to_string(cluster.subLaunches), timeIfMeasured(cluster.wholeMilliseconds),
         timeIfMeasured(cluster.tiledMilliseconds),
         formatted("{:.0f}% to {:.0f}%", 100 * cluster.wholeHitRate, 100 * cluster.tiledHitRate),
         cluster.kept ? "yes" : "no"});
  }
  std::vector<TableRow> whole{{"left whole", "launches", "because"}};
  for (const WholeLaunches& each : report.leftWhole)
    whole.push_back({each.kernel, std::to_string(each.launches), each.reason});
  return (report.clusters.empty() ? "" : formatTable(clusters, "lrrrrrrrl")) +
         (report.leftWhole.empty() ? "" : formatTable(whole, "lrl"));
}

}  // namespace twofold::flow
