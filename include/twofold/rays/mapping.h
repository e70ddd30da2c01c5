// The choices that change a renderer's speed, and never its picture.
#pragma once

#include <twofold/rays/bvh.h>
#include <twofold/rays/task_graph.h>

namespace twofold::rays {

enum class Step : uint8_t { Permute, Generate, Intersect, Shade, Accumulate, Compact };

inline constexpr std::array kStepNames{"permute", "generate",   "intersect",
                                       "shade",   "accumulate", "compact"};

struct Mapping {
  /// Everything on one processor, as suits it.
  static Mapping on(offload::Agent agent);
  /// Applies the words of a text such as "all=gpu shade=cpu:4:fine traversal=sparse layout=packed
  /// order=shuffled batch=65536 megabytes=64" in turn. Throws UsageError.
  static Mapping parse(const std::string& text, Mapping start);
  /// As parse takes it.
  std::string text() const;

  Site& operator[](Step step) { return sites.at(static_cast<size_t>(step)); }
  const Site& operator[](Step step) const { return sites.at(static_cast<size_t>(step)); }
  Method method() const { return {traversal, (*this)[Step::Intersect].width}; }

  std::array<Site, kStepNames.size()> sites;
  Traversal traversal = Traversal::Stack;
  Layout layout = Layout::Packed;
  /// Takes the pixels in a random order, not in tiles, which makes rays incoherent.
  bool shuffles = false;
  Streaming streaming;
};

struct TimedMapping {
  Mapping mapping;
  double seconds;
};

/// Tries each traversal and width on each processor; then, from the best so far, the other layout
/// and each site for each stage in turn. Gives all that it tried, the fastest first. What it does
/// not vary comes from `start`.
std::vector<TimedMapping> searchMappings(const Mapping& start,
                                         const std::function<double(const Mapping&)>& secondsOf);

}  // namespace twofold::rays
