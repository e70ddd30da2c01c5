// How a kernel walks over an image. Not for programs.
//
// A work-item takes a strip, a few lanes wide on the GPU and hundreds on the CPU, and goes down it
// row by row. An expression is a tree of nodes, each of which has
//   Space, Storage   its colour space (void for a number), and the type that gives its scale
//   kTraits, size()  see below
//   lower()          the same tree without owners or shared parts, which a kernel can capture
// and in that form
//   State<Shape>     what it keeps for a strip: registers on the GPU, the cache on the CPU
//   start(), load()  begin a strip, and one of its rows
//   at()             the value of a lane in that row
//   sample()         the value of any pixel, unless it holds a filter.
#pragma once

#include <algorithm>

#include <twofold/image/colour.h>
#include <twofold/image/context.h>

namespace twofold::image {

/// What lies beyond the edge of `abcd`.
struct Border {
  enum Mode : uint8_t {
    /// `cb|abcd|cb`, which is OpenCV's default
    Mirror,
    /// `ba|abcd|dc`
    Reflect,
    /// `aa|abcd|dd`
    Replicate,
    /// `cd|abcd|ab`
    Wrap,
    /// `value` in every channel
    Constant,
  };

  Border(Mode kind = Mirror, float constant = 0) : mode(kind), value(constant) {}

  Mode mode;
  float value;
};

namespace detail {

struct Traits {
  /// Whether all channels are treated alike, so that a lane can be one channel of one pixel.
  bool isFlat = true;
  /// Whether Storage holds all of its values as they are.
  bool isExact = false;
  bool hasFilter = false;
  bool hasWarp = false;
  /// What its filters keep from row to row, in floats for each channel of their own.
  int keptFlat = 0;
  /// The same for each pixel.
  int kept = 0;

  constexpr Traits operator+(const Traits& other) const {
    return {isFlat && other.isFlat,   isExact && other.isExact,  hasFilter || other.hasFilter,
            hasWarp || other.hasWarp, keptFlat + other.keptFlat, kept + other.kept};
  }
};

template <bool OnGpu, int Lanes, int Step, int Halo = 0>
struct Shape {
  static constexpr bool kOnGpu = OnGpu;
  static constexpr int kLanes = Lanes;
  /// Lanes for each pixel.
  static constexpr int kStep = Step;
  /// The further lanes on each side that a filter needs.
  static constexpr int kHalo = Halo;
  template <class Space>
  static constexpr int kChannels = Step > 1 ? 1 : Space::kChannels;
  /// On the CPU both sides together fill whole vectors.
  template <int Radius>
  using Widened = Shape<OnGpu, Lanes, Step, OnGpu ? Radius * Step : (Radius* Step + 15) / 16 * 16>;
};

struct Strip {
  /// In lanes.
  int x;
  /// Those within the image. The GPU computes the others too.
  int lanes;
  /// Whether it has more than one row.
  bool goesDown;
  Border::Mode border = Border::Replicate;
};

template <int Channels>
struct Values {
  /// A single value stands for all channels.
  float operator[](int channel) const { return values[Channels == 1 ? 0 : channel]; }

  float values[Channels];
};

/// Unrolled from the start, so that the loop over the lanes is the innermost.
template <class Function, int... Indices>
auto valuesOf(const Function& function, std::integer_sequence<int, Indices...> /*unused*/) {
  return Values<sizeof...(Indices)>{function(Indices)...};
}
template <int Channels, class Function>
Values<Channels> valuesOf(const Function& function) {
  return valuesOf(function, std::make_integer_sequence<int, Channels>());
}

// A user's operator may be one that cannot be vectorised.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpass-failed"

template <int Count, class Body>
void unrolled(const Body& body) {
#pragma unroll
  for (int index = 0; index < Count; ++index) body(index);
}

/// The halo included. The calls must not depend on each other.
template <class S, class Body>
void forLanes(Strip strip, const Body& body) {
  if constexpr (S::kOnGpu) {
#pragma unroll
    for (int lane = -S::kHalo; lane < S::kLanes + S::kHalo; ++lane) body(lane);
  } else {
    // x86 packs and interleaves bytes best in whole vectors of them.
#pragma clang loop vectorize(assume_safety) vectorize_width(32) interleave_count(1) unroll(disable)
    for (int lane = -S::kHalo; lane < strip.lanes + S::kHalo; ++lane) body(lane);
  }
}

#pragma clang diagnostic pop

inline bool isInside(int position, int extent) {
  return static_cast<unsigned>(position) < static_cast<unsigned>(extent);
}

/// The position in [0, extent) that the border repeats. It takes a step for each image between.
inline int fold(int position, int extent, Border::Mode mode) {
  while (!isInside(position, extent)) {
    const bool isBefore = position < 0;
    if (mode == Border::Replicate || mode == Border::Constant || extent == 1)
      return isBefore ? 0 : extent - 1;
    const int gap = mode == Border::Reflect ? 1 : 0;
    position = mode == Border::Wrap ? position + (isBefore ? extent : -extent)
               : isBefore           ? -position - gap
                                    : 2 * (extent - 1) + gap - position;
  }
  return position;
}

}  // namespace detail
}  // namespace twofold::image
