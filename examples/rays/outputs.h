// Frames and timelines as files and text.
#pragma once

#include <twofold/rays/renderer.h>

namespace raytrace {

using namespace twofold::rays;

/// Depth and heat are stretched over all shades, so it gives their legend as a line.
std::string writeFrame(const std::string& path, const Shot& shot, const std::vector<Vec3<>>& frame);

/// As PLY, without the misses. Gives the number of points.
size_t writePoints(const std::string& path, const std::vector<Vec3<>>& frame);

/// In the Trace Event Format, which Perfetto and Chrome show.
void writeTimeline(const std::string& path, const std::vector<Span>& timeline);

/// The time of each stage on each processor.
std::string summarise(const std::vector<Span>& timeline);

}  // namespace raytrace
