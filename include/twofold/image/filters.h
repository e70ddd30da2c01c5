// Neighbourhood operators. Windows have odd sides, are centred, and are not flipped.
#pragma once

#include <twofold/image/view.h>
#include <twofold/image/weights.h>

namespace twofold::image {

/// One channel around a pixel.
template <int Width, int Height>
struct Window {
  /// The centre is (0, 0).
  float operator()(int x, int y) const { return values[y + Height / 2][x + Width / 2]; }

  float values[Height][Width];
};

namespace detail {

// A rule sees the source one row at a time. `step(taps, kept)` gets a lane's neighbours in the
// newest row, updates the kKept floats of that lane, and gives the result whose window ends there.
// With `use(step, 1)` they form a ring, whose first becomes the last after each row.

/// Each kept sum lacks one row more than the one before, so that nothing has to be moved.
template <int Height, class Kept, class Term>
float accumulate(const Kept& kept, const Term& termOfRow) {
  float complete = 0;
  unrolled<Height>([&](int index) {
    const int row = Height - 1 - index;
    const float sum = termOfRow(row, row == 0 ? -0.0F : kept(index));
    (index == 0 ? complete : kept(index - 1)) = sum;
  });
  return complete;
}

template <int Width>
float addProducts(float sum, const float* weights, const Values<Width>& taps) {
  unrolled<Width>([&](int x) { sum = weights[x] * taps[x] + sum; });
  return sum;
}

/// A pass across and a pass down, both in the same kernel.
template <int Width, int Height>
struct Separable {
  static constexpr int kWidth = Width, kHeight = Height, kKept = Height - 1;

  void withStep(const auto& use) const {
    use(
        [&](const Values<Width>& taps, const auto& kept) {
          const float row = addProducts(-0.0F, across, taps);
          if (TWOFOLD_ON_GPU)
            return accumulate<Height>(kept, [&](int y, float sum) { return down[y] * row + sum; });
          // The same sum with one store. Registers cannot form a ring.
          float sum = -0.0F;
          unrolled<kKept>([&](int y) { sum = down[y] * kept(y) + sum; });
          kept(0) = row;
          return down[kKept] * row + sum;
        },
        1);
  }

  float across[Width], down[Height];
};

template <int Width, int Height>
struct AnyWeights {
  static constexpr int kWidth = Width, kHeight = Height, kKept = Height - 1;

  void withStep(const auto& use) const {
    if (isSeparable) return factors.withStep(use);
    use([&](const Values<Width>& taps, const auto& kept) {
      return accumulate<Height>(
          kept, [&](int y, float sum) { return addProducts(sum, weights + y * Width, taps); });
    });
  }

  float weights[Height * Width];
  Separable<Width, Height> factors;
  bool isSeparable;
};

template <int Width, int Height, class Function>
struct AnyFunction {
  static constexpr int kWidth = Width, kHeight = Height, kKept = (Height - 1) * Width;

  void withStep(const auto& use) const {
    use([&](const Values<Width>& taps, const auto& kept) {
      Window<Width, Height> window;
      unrolled<Width * Height>([&](int index) {
        const float value = index < kKept ? kept(index) : taps[index - kKept];
        window.values[index / Width][index % Width] = value;
        if (index >= Width) kept(index - Width) = value;
      });
      return static_cast<float>(function(window));
    });
  }

  Function function;
};

template <class Rule, class Source>
struct Filter {
  using Node = Filter;
  using Space = Source::Space;
  using Storage = Source::Storage;
  static constexpr Traits kTraits =
      Source::kTraits +
      Traits{.hasFilter = true, .keptFlat = Rule::kKept, .kept = Rule::kKept * Space::kChannels};
  static constexpr int kAbove = Rule::kHeight / 2;
  static constexpr int kRows = std::max(+Rule::kKept, 1);
  template <class S>
  using Wide = S::template Widened<Rule::kWidth / 2>;

  template <class S>
  struct State {
    static constexpr int kChannels = S::template kChannels<Space>;
    // On the CPU the gap keeps the rows from all falling into the same sets of the cache.
    static constexpr int kLength = S::kLanes + (S::kOnGpu ? 0 : 16);

    alignas(S::kOnGpu ? 4 : 64) float kept[kChannels][kRows][kLength];
    float results[kChannels][kLength];
    Source::template State<Wide<S>> source;
    /// The row that the source has loaded.
    int y;
    /// Where the ring of kept rows starts on the CPU.
    unsigned turn;
  };

  Size size() const { return extent; }
  const Context* context() const { return source.context(); }
  auto lower(Evaluation& evaluation, bool /*atSamePlace*/) const {
    return Filter<Rule, Lowered<Source>>{source.lower(evaluation, false), rule, border, extent};
  }

  template <class S>
  void start(State<S>& state, Strip strip, int y) const {
    if constexpr (S::kOnGpu) {
      unrolled<State<S>::kChannels * kRows>([&](int row) {
        unrolled<S::kLanes>([&](int lane) { state.kept[row / kRows][row % kRows][lane] = 0; });
      });
    } else {
      __builtin_memset(state.kept, 0, sizeof state.kept);
    }
    state.turn = 0;
    state.y = y - kAbove;
    source.template start<Wide<S>>(state.source, strip, state.y);
    loadSource<S>(state, strip);
  }

  template <class S>
  void load(State<S>& state, Strip strip, int y) const {
    // More than once only at the top of a strip.
#pragma nounroll
    do {
      takeRow<S>(state, strip);
    } while (state.y <= y + kAbove);
  }

  template <class S>
  auto at(const State<S>& state, int lane) const {
    return valuesOf<State<S>::kChannels>([&](int channel) { return state.results[channel][lane]; });
  }

  template <class S>
  void loadSource(State<S>& state, Strip strip) const {
    strip.border = border.mode;
    source.template load<Wide<S>>(state.source, strip, fold(state.y, extent.height, border.mode));
  }

  template <class S>
  void takeRow(State<S>& state, Strip strip) const {
    constexpr int kChannels = State<S>::kChannels;
    constexpr int kHalo = Wide<S>::kHalo;
    alignas(S::kOnGpu ? 4 : 64) float row[kChannels][S::kLanes + 2 * kHalo];
    forLanes<Wide<S>>(strip, [&](int lane) {
      const auto value = source.template at<Wide<S>>(state.source, lane);
      unrolled<kChannels>([&](int channel) { row[channel][kHalo + lane] = value[channel]; });
    });
    if (border.mode == Border::Constant) {
      // It depends on the row, or the GPU would keep a register for each lane's place.
      const int edge = isInside(state.y, extent.height) ? -strip.x : INT32_MAX / 2;
      forLanes<Wide<S>>(strip, [&](int lane) {
        unrolled<kChannels>([&](int channel) {
          float& value = row[channel][kHalo + lane];
          value = isInside(lane - edge, extent.width * S::kStep) ? value : border.value;
        });
      });
    }
    // The GPU fetches the next row while it works on this one.
    ++state.y;
    loadSource<S>(state, strip);
    rule.withStep([&](const auto& step, unsigned turns = 0) {
      const unsigned turn = S::kOnGpu ? 0 : state.turn;
      state.turn += turns;
      unrolled<kChannels>([&](int channel) {
        forLanes<S>(strip, [&](int lane) {
          state.results[channel][lane] =
              step(valuesOf<Rule::kWidth>([&](int x) {
                     return row[channel][kHalo + lane + (x - Rule::kWidth / 2) * S::kStep];
                   }),
                   [&](int index) -> float& {
                     return state.kept[channel][(turn + index) % kRows][lane];
                   });
        });
      });
    });
  }

  Source source;
  Rule rule;
  Border border;
  Size extent;
};

template <int MostSide, class Rule, class E>
auto applyRule(const Rule& rule, const E& operand, Border border) {
  static_assert(Rule::kWidth % 2 == 1 && Rule::kHeight % 2 == 1, "a window has odd sides");
  static_assert(Rule::kWidth <= MostSide && Rule::kHeight <= MostSide,
                "a side may be 31 for separable weights, 15 for any, and 7 for a stencil");
  // A border repeats the inner filter's results, which a strip would not have.
  const auto source = sharedIf<E::kTraits.hasFilter>(operand);
  return Filter<Rule, std::remove_const_t<decltype(source)>>{source, rule, border, operand.size()};
}

}  // namespace detail

template <size_t Width, size_t Height>
auto separable(const Expression auto& operand, const float (&across)[Width],
               const float (&down)[Height], Border border = {}) {
  detail::Separable<Width, Height> rule{};
  std::ranges::copy(across, rule.across);
  std::ranges::copy(down, rule.down);
  return detail::applyRule<31>(rule, operand, border);
}

/// Any weights, row by row. Those that are the product of a column and a row run as two passes.
template <size_t Width, size_t Height>
auto filter(const Expression auto& operand, const float (&weights)[Height][Width],
            Border border = {}) {
  detail::AnyWeights<Width, Height> rule{};
  for (size_t y = 0; y < Height; ++y) std::ranges::copy(weights[y], rule.weights + y * Width);
  rule.isSeparable = detail::separate(rule.weights, rule.factors.across, rule.factors.down);
  return detail::applyRule<15>(rule, operand, border);
}

/// The mean.
template <int Width, int Height = Width>
auto box(const Expression auto& operand, Border border = {}) {
  detail::Separable<Width, Height> rule{};
  std::ranges::fill(rule.across, 1.0F);
  std::ranges::fill(rule.down, 1.0F / (Width * Height));
  return detail::applyRule<31>(rule, operand, border);
}

/// A sigma of 0 is chosen from the side, as OpenCV does.
template <int Side>
auto gaussian(const Expression auto& operand, float sigma = 0, Border border = {}) {
  float weights[Side];
  detail::fillGaussian(weights, sigma);
  return separable(operand, weights, weights, border);
}
/// A mode would be taken for a sigma.
template <int Side>
void gaussian(const Expression auto& operand, Border::Mode border) = delete;

/// The 3 x 3 derivative to the right, which may be negative.
auto sobelX(const Expression auto& operand, Border border = {}) {
  return separable(operand, {-1.0F, 0.0F, 1.0F}, {1.0F, 2.0F, 1.0F}, border);
}
/// The same downwards.
auto sobelY(const Expression auto& operand, Border border = {}) {
  return separable(operand, {1.0F, 2.0F, 1.0F}, {-1.0F, 0.0F, 1.0F}, border);
}

/// An operator of your own: `function(Window)` gives a number, for each channel. It is also called
/// for windows whose result is dropped, and which may hold zeros.
template <int Width, int Height = Width, class Function>
auto stencil(const Function& function, const Expression auto& operand, Border border = {}) {
  return detail::applyRule<7>(detail::AnyFunction<Width, Height, Function>{function}, operand,
                              border);
}

}  // namespace twofold::image
