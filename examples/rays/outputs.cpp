#include "outputs.h"

#include <algorithm>
#include <cmath>

#include "report/table.h"
#include "support/files.h"
#include "support/text.h"
#include "vision/image/codec.h"

namespace raytrace {
namespace {

using twofold::formatted;

float toSrgb(float linear) {
  return linear <= 0.0031308F ? 12.92F * linear : 1.055F * std::pow(linear, 1 / 2.4F) - 0.055F;
}

const char* processorOf(const Span& span) { return span.onGpu ? "gpu" : "cpu"; }

}  // namespace

std::string writeFrame(const std::string& path, const Shot& shot,
                       const std::vector<Vec3<>>& frame) {
  float least = kInfinity;
  float most = 0;
  for (const Vec3<>& pixel : frame) {
    if (!std::isfinite(pixel.x)) continue;
    least = std::min(least, pixel.x);
    most = std::max(most, pixel.x);
  }
  twofold::codec::Picture picture{static_cast<int>(shot.width), static_cast<int>(shot.height), 3};
  for (Vec3<> pixel : frame) {
    const float share = (pixel.x - least) / std::max(most - least, 1e-30F);
    if (shot.view == View::Depth) {
      pixel = Vec3<>{1, 1, 1} * (std::isfinite(pixel.x) ? 1 - 0.9F * share : 0);
    } else if (shot.view == View::Heat) {
      pixel = {2.2F * share, 1.8F * share - 0.7F, 0.6F - std::abs(2.4F * share - 0.6F)};
    } else if (shot.view == View::Path || shot.view == View::Occlusion) {
      pixel = {toSrgb(pixel.x), toSrgb(pixel.y), toSrgb(pixel.z)};
    }
    for (const float part : {pixel.x, pixel.y, pixel.z})
      picture.bytes.push_back(static_cast<uint8_t>(std::lround(255 * min(max(part, 0.0F), 1.0F))));
  }
  twofold::codec::writePicture(path, picture);
  if (shot.view == View::Depth && least <= most)
    return formatted("White is a distance of {:g}, the darkest grey {:g}.\n", least, most);
  return shot.view == View::Heat ? formatted("Black is {} visits, yellow {}.\n", least, most) : "";
}

size_t writePoints(const std::string& path, const std::vector<Vec3<>>& frame) {
  std::string lines;
  size_t count = 0;
  for (const auto& [x, y, z] : frame) {
    if (std::isnan(x)) continue;
    lines += formatted("{} {} {}\n", x, y, z);
    ++count;
  }
  twofold::writeOutput(path,
                       formatted("ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\n"
                                 "property float y\nproperty float z\nend_header\n{}",
                                 count, lines));
  return count;
}

void writeTimeline(const std::string& path, const std::vector<Span>& timeline) {
  std::vector<std::string> events;
  for (const int track : {0, 1}) {
    events.push_back(formatted(
        R"({{"name": "thread_name", "ph": "M", "pid": 0, "tid": {}, "args": {{"name": "{}"}}}})",
        track, track == 0 ? "cpu" : "gpu"));
  }
  for (const Span& span : timeline) {
    events.push_back(formatted(R"({{"name": "{}", "ph": "X", "pid": 0, "tid": {:d}, "ts": {:.1f}, )"
                               R"("dur": {:.1f}, "args": {{"batch": {}}}}})",
                               span.stage, span.onGpu, 1e6 * span.start,
                               1e6 * (span.end - span.start), span.batch));
  }
  twofold::writeOutput(
      path, "{\"format\": 1, \"traceEvents\": [\n" + twofold::join(events, ",\n") + "\n]}\n");
}

std::string summarise(const std::vector<Span>& timeline) {
  std::vector<twofold::TableRow> rows{{"stage", "on", "turns", "ms"}};
  for (const Span& first : timeline) {
    const twofold::TableRow key{first.stage, processorOf(first)};
    if (std::ranges::any_of(rows, [&](auto& row) { return row[0] == key[0] && row[1] == key[1]; }))
      continue;
    size_t turns = 0;
    double seconds = 0;
    for (const Span& span : timeline) {
      if (span.stage != first.stage || span.onGpu != first.onGpu) continue;
      ++turns;
      seconds += span.end - span.start;
    }
    rows.push_back({key[0], key[1], std::to_string(turns), formatted("{:.2f}", 1000 * seconds)});
  }
  return twofold::formatTable(rows, "llrr");
}

}  // namespace raytrace
