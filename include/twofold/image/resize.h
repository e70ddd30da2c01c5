// Resizing: a warp that the CPU does in two passes.
#pragma once

#include <twofold/image/geometry.h>

namespace twofold::image {
namespace detail {

/// On the CPU it blends two rows of the source in vectors, and then picks from that blend.
template <class Source>
struct LinearResize : Warp<Sampling::Linear, Scaling, Source> {
  using Node = LinearResize;
  using Base = Warp<Sampling::Linear, Scaling, Source>;
  static constexpr int kChannels = Base::Space::kChannels;
  /// Holds any pixel.
  using Vector [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;

  template <class S>
  static constexpr bool kBlendsRows = !S::kOnGpu && S::kHalo == 0;

  template <class S>
  struct Rows {
    /// The pixels of the source that a strip blends. One that needs more takes several turns.
    static constexpr int kSpan = S::kLanes;

    /// For each lane, its left neighbour in the source and the share of the right one.
    int lefts[S::kLanes];
    float shares[S::kLanes];
    float results[S::kLanes * kChannels + 4];
  };
  template <class S>
  using State = std::conditional_t<kBlendsRows<S>, Rows<S>, typename Base::template State<S>>;

  auto lower(Evaluation& evaluation, bool atSamePlace) const {
    return LinearResize<Lowered<Source>>{Base::lower(evaluation, atSamePlace)};
  }

  template <class S>
  void start(State<S>& state, Strip strip, int /*y*/) const {
    if constexpr (kBlendsRows<S>) {
      forLanes<S>(strip, [&](int lane) {
        const float x = placeOf(strip.x + lane, 0).x;
        state.lefts[lane] = static_cast<int>(x);
        state.shares[lane] = x - static_cast<float>(state.lefts[lane]);
      });
    }
  }

  template <class S>
  void load(State<S>& state, Strip strip, int y) const {
    if constexpr (!kBlendsRows<S>) {
      Base::template load<S>(state, strip, y);
    } else {
      constexpr int kSpan = Rows<S>::kSpan;
      const int end = std::min(state.lefts[strip.lanes - 1] + 2, this->sourceExtent.width);
      for (int lane = 0; lane < strip.lanes;) {
        const int first = state.lefts[lane];
        const int count = std::min(end - first, kSpan);
        alignas(64) float blend[kSpan * kChannels + 4];
        blendRows<kSpan>(blend, first, count, placeOf(0, y).y);
        // Past the source's edge, where the share is zero.
        *reinterpret_cast<Vector*>(blend + count * kChannels) = Vector{};
        const int stop =
            std::lower_bound(state.lefts + lane, state.lefts + strip.lanes, first + kSpan - 1) -
            state.lefts;
        for (; lane < stop; ++lane) {
          const float* left = blend + (state.lefts[lane] - first) * kChannels;
          const Vector from = *reinterpret_cast<const Vector*>(left);
          const Vector to = *reinterpret_cast<const Vector*>(left + kChannels);
          *reinterpret_cast<Vector*>(state.results + lane * kChannels) =
              (to - from) * state.shares[lane] + from;
        }
      }
    }
  }

  template <class S>
  auto at(const State<S>& state, int lane) const {
    if constexpr (kBlendsRows<S>) {
      return valuesOf<kChannels>(
          [&](int channel) { return state.results[lane * kChannels + channel]; });
    } else {
      return Base::template at<S>(state, lane);
    }
  }

  Position placeOf(int x, int y) const {
    const Position place = this->map(static_cast<float>(x), static_cast<float>(y));
    const auto [width, height] = this->sourceExtent;
    return {within(place.x, 0, static_cast<float>(width - 1)),
            within(place.y, 0, static_cast<float>(height - 1))};
  }

  template <int Span>
  void blendRows(float* blend, int first, int count, float y) const {
    constexpr int kStep = Source::kTraits.isFlat ? kChannels : 1;
    constexpr int kPerLane = kChannels / kStep;
    using S = Shape<false, Span * kStep, kStep>;
    const Strip strip{first * kStep, count * kStep, true};
    const int top = static_cast<int>(y);
    const float share = y - static_cast<float>(top);
    typename Source::template State<S> upper, lower;
    this->source.template load<S>(upper, strip, top);
    this->source.template load<S>(lower, strip, std::min(top + 1, this->sourceExtent.height - 1));
    forLanes<S>(strip, [&](int lane) {
      const auto value = mix(this->source.template at<S>(upper, lane),
                             this->source.template at<S>(lower, lane), share);
      unrolled<kPerLane>([&](int channel) { blend[lane * kPerLane + channel] = value[channel]; });
    });
  }
};

}  // namespace detail

/// It does not smooth: to shrink by more than half, blur first.
template <Sampling How = Sampling::Linear>
auto resize(const Expression auto& operand, Size size) {
  detail::requireValid(size);
  const auto ratio = [](int from, int to) {
    return static_cast<float>(from) / static_cast<float>(to);
  };
  const Size from = operand.size();
  auto node =
      warp<How>(operand, size,
                detail::Scaling{ratio(from.width, size.width), ratio(from.height, size.height)});
  if constexpr (How == Sampling::Linear) {
    return detail::LinearResize<decltype(node.source)>{node};
  } else {
    return node;
  }
}

}  // namespace twofold::image
