// Point operators. They work on each channel, in float, and neither round nor saturate: that
// happens in an assignment, or in as<T>().
#pragma once

#include <functional>

#include <twofold/image/view.h>

namespace twofold::image {

/// At least one is an expression.
template <class... Types>
concept Operands = (Operand<Types> && ...) && (Expression<Types> || ...);

namespace detail {

template <class T>
struct Saturate {
  float operator()(float value) const {
    if constexpr (!std::integral<T>) return value;
    return nearest(within(value, std::numeric_limits<T>::min(), kFull<T>));
  }
};

template <class T, bool AreExact>
struct Divide {
  float operator()(float left, float right) const {
    if constexpr (!std::integral<T>) return left / right;
    if (TWOFOLD_ON_GPU && AreExact) {
      // Whole numbers need none of a division's special cases. One correction makes ties exact.
      const float inverse = right == 0 ? 0 : roughReciprocal(right);
      const float rough = left * inverse;
      return __builtin_fmaf(__builtin_fmaf(-rough, right, left), inverse, rough);
    }
    // A GPU has a slow path for zeros on either side.
    const bool isZero = left == 0 || right == 0;
    const float quotient = (isZero ? 1 : left) / (isZero ? 1 : right);
    return isZero ? 0 : quotient;
  }
};

template <class T, class Operation, bool AreExact>
struct Bitwise {
  static_assert(std::integral<T>, "bitwise operators need whole numbers: use as<uint8_t>(...)");

  template <class... Floats>
  float operator()(Floats... operands) const {
    return static_cast<T>(Operation()(toStorage<T, AreExact>(operands)...));
  }
};

template <class... Types>
inline constexpr bool kAreExact = (NodeOf<Types>::kTraits.isExact && ...);

template <class Operation, class... Types>
auto bitwise(const Types&... operands) {
  return eachChannel<Exactness::Always>(
      Bitwise<StorageOf<Types...>, Operation, kAreExact<Types...>>(), operands...);
}

template <class Space>
using Floats = Colour<Space, float>;

template <class OfSpace, class T, class Function, class... Spaces>
struct EachPixel {
  using Space = OfSpace;
  using Storage = T;
  static constexpr bool kIsFlat = false;
  static constexpr Exactness kExactness = Exactness::Never;

  auto operator()(const Values<Spaces::kChannels>&... operands) const {
    const Floats<Space> result = function(toColour<Spaces>(operands)...);
    return valuesOf<Space::kChannels>([&](int channel) { return result[channel]; });
  }

  template <class From>
  static Floats<From> toColour(const Values<From::kChannels>& values) {
    return std::bit_cast<Floats<From>>(values);
  }

  Function function;
};

template <int Index, class T>
struct Channel {
  using Space = Grey;
  using Storage = T;
  static constexpr bool kIsFlat = false;
  static constexpr Exactness kExactness = Exactness::LikeOperands;

  Values<1> operator()(const auto& values) const { return {values[Index]}; }
};

template <int Index, class OfSpace, class T>
struct WithChannel {
  using Space = OfSpace;
  using Storage = T;
  static constexpr bool kIsFlat = false;
  static constexpr Exactness kExactness = Exactness::LikeOperands;

  auto operator()(Values<Space::kChannels> values, Values<1> replacement) const {
    values.values[Index] = replacement[0];
    return values;
  }
};

}  // namespace detail

/// An operator of your own: `function(float...)` gives a number, for each channel.
template <class Function, class... Types>
  requires Operands<Types...>
auto mapChannels(const Function& function, const Types&... operands) {
  return detail::eachChannel(function, operands...);
}

/// An operator of your own: `function(Colour<its space, float>...)` gives a Colour<Space, float>.
template <class Space, class Function, Expression... E>
auto mapPixels(const Function& function, const E&... operands) {
  using Operator =
      detail::EachPixel<Space, detail::StorageOf<E...>, Function, typename E::Space...>;
  return detail::point(Operator{function}, operands...);
}

/// Rounds and saturates as an image of T would. It does not scale.
template <Storable T, Expression E>
auto as(const E& operand) {
  using namespace detail;
  return point(EachChannel<typename E::Space, T, Exactness::Always, true, Saturate<T>>(), operand);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TWOFOLD_IMAGE_OPERATOR(name, result)        \
  template <class Left, class Right>                \
    requires Operands<Left, Right>                  \
  auto name(const Left& left, const Right& right) { \
    using namespace detail;                         \
    return result;                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

TWOFOLD_IMAGE_OPERATOR(operator+, eachChannel(std::plus<float>(), left, right))
TWOFOLD_IMAGE_OPERATOR(operator-, eachChannel(std::minus<float>(), left, right))
TWOFOLD_IMAGE_OPERATOR(operator*, eachChannel(std::multiplies<float>(), left, right))
/// For whole-number storage, a division by zero gives zero.
TWOFOLD_IMAGE_OPERATOR(operator/,
                       eachChannel(Divide<StorageOf<Left, Right>, kAreExact<Left, Right>>(), left,
                                   right))
// These round and saturate their operands first.
TWOFOLD_IMAGE_OPERATOR(operator&, bitwise<std::bit_and<>>(left, right))
TWOFOLD_IMAGE_OPERATOR(operator|, bitwise<std::bit_or<>>(left, right))
TWOFOLD_IMAGE_OPERATOR(operator^, bitwise<std::bit_xor<>>(left, right))
// These give 1 or 0.
TWOFOLD_IMAGE_OPERATOR(operator<, eachChannel<Exactness::Always>(std::less<float>(), left, right))
TWOFOLD_IMAGE_OPERATOR(operator>, right < left)
TWOFOLD_IMAGE_OPERATOR(operator<=,
                       eachChannel<Exactness::Always>(std::less_equal<float>(), left, right))
TWOFOLD_IMAGE_OPERATOR(operator>=, right <= left)
TWOFOLD_IMAGE_OPERATOR(equal, eachChannel<Exactness::Always>(std::equal_to<float>(), left, right))
TWOFOLD_IMAGE_OPERATOR(min, eachChannel<Exactness::LikeOperands>(
                                [](float a, float b) { return smaller(a, b); }, left, right))
TWOFOLD_IMAGE_OPERATOR(max, eachChannel<Exactness::LikeOperands>(
                                [](float a, float b) { return larger(a, b); }, left, right))
TWOFOLD_IMAGE_OPERATOR(absDiff, abs(left - right))

#undef TWOFOLD_IMAGE_OPERATOR

auto operator-(const Expression auto& operand) { return 0 - operand; }
auto operator~(const Expression auto& operand) { return detail::bitwise<std::bit_not<>>(operand); }
auto abs(const Expression auto& operand) {
  return mapChannels([](float value) { return __builtin_fabsf(value); }, operand);
}

/// `high` where the operand is above the level, and 0 elsewhere.
template <Expression E>
auto threshold(const E& operand, float level, float high = kFull<detail::StorageOf<E>>) {
  return mapChannels([=](float value) { return value > level ? high : 0; }, operand);
}

/// `chosen` where the condition is not zero. A grey condition serves for all channels.
template <Expression Condition, Operand Chosen, Operand Other>
auto select(const Condition& condition, const Chosen& chosen, const Other& other) {
  using namespace detail;
  using Space = SpaceOf<Chosen, Other, Condition>;
  requireSpace<Space, SpaceOf<Other>>();
  if constexpr (!std::same_as<SpaceOf<Condition>, Grey>) requireSpace<Space, SpaceOf<Condition>>();
  using Storage = std::conditional_t<Expression<Chosen> || Expression<Other>,
                                     StorageOf<Chosen, Other>, typename Condition::Storage>;
  const auto choose = [](float test, float yes, float no) { return test != 0 ? yes : no; };
  return point(
      EachChannel<Space, Storage, Exactness::LikeOperands,
                  std::same_as<Space, typename Condition::Space>, decltype(choose)>{choose},
      condition, chosen, other);
}

/// One channel, as a grey image.
template <int Index, Expression E>
auto channel(const E& operand) {
  static_assert(Index >= 0 && Index < E::Space::kChannels, "the colour space has no such channel");
  return detail::point(detail::Channel<Index, typename E::Storage>(), operand);
}

/// The operand with one channel replaced by a grey image or a number.
template <int Index, Expression E, Operand Replacement>
auto withChannel(const E& operand, const Replacement& replacement) {
  using namespace detail;
  static_assert(Index >= 0 && Index < E::Space::kChannels, "the colour space has no such channel");
  requireSpace<Grey, SpaceOf<Replacement>>();
  return point(WithChannel<Index, typename E::Space, StorageOf<E, Replacement>>(), operand,
               replacement);
}

// Argument-dependent lookup finds the operators only in the namespace of the nodes.
namespace detail {
using image::operator+, image::operator-, image::operator*, image::operator/;
using image::operator&, image::operator|, image::operator^, image::operator~;
using image::operator<, image::operator>, image::operator<=, image::operator>=;
}  // namespace detail

}  // namespace twofold::image
