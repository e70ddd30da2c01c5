// Constants, point operators and shared subexpressions, as nodes: see strip.h.
#pragma once

#include <twofold/image/kernel.h>

namespace twofold::image {

/// An image, or operators on images. It keeps its images alive, and computes nothing until it is
/// assigned or reduced.
template <class E>
concept Expression = requires(const E& expression) {
  E::kTraits;
  { expression.size() } -> std::same_as<Size>;
};

namespace detail {

template <class OfSpace, class T, int Channels>
struct Constant {
  using Space = OfSpace;
  using Storage = T;
  static constexpr Traits kTraits{.isFlat = Channels == 1, .isExact = !std::is_void_v<T>};
  template <class S>
  struct State {};

  Size size() const { return {}; }
  const Context* context() const { return nullptr; }
  Constant lower(Evaluation& /*evaluation*/, bool /*atSamePlace*/) const { return *this; }
  template <class S>
  void start(State<S>& /*state*/, Strip /*strip*/, int /*y*/) const {}
  template <class S>
  void load(State<S>& /*state*/, Strip /*strip*/, int /*y*/) const {}
  template <class S>
  Values<Channels> at(const State<S>& /*state*/, int /*lane*/) const {
    return value;
  }
  Values<Channels> sample(int /*x*/, int /*y*/) const { return value; }

  Values<Channels> value;
};

template <class Number>
  requires std::is_arithmetic_v<Number>
auto toNode(Number number) {
  return Constant<void, void, 1>{{static_cast<float>(number)}};
}
template <class Space, class T>
auto toNode(const Colour<Space, T>& colour) {
  // Its storage sets no scale: a mask of floats leaves an image of bytes one of bytes.
  return Constant<Space, void, Space::kChannels>{
      valuesOf<Space::kChannels>([&](int channel) { return static_cast<float>(colour[channel]); })};
}
/// An Image gives its View.
template <Expression E>
E::Node toNode(const E& expression) {
  return expression;
}

template <class Operand>
using NodeOf = decltype(toNode(std::declval<const Operand&>()));
template <class Node>
using Lowered = decltype(std::declval<const Node&>().lower(std::declval<Evaluation&>(), true));

/// The first that is not void.
template <class... Spaces>
struct CommonSpace {
  using Type = void;
};
template <class First, class... Rest>
struct CommonSpace<First, Rest...> {
  using Type =
      std::conditional_t<std::is_void_v<First>, typename CommonSpace<Rest...>::Type, First>;
};

/// A function, so that the error spoils no type and brings no others with it.
template <class Space, class Other>
void requireSpace() {
  if constexpr (!std::is_void_v<Other>) {
    static_assert(std::is_same_v<Space, Other>,
                  "colour spaces differ: bring one side to the other's with convert<Space>(...)");
  }
}

/// The widest, and float for signed with unsigned words.
template <class... Types>
struct CommonStorage {
  template <class T>
  static constexpr bool kHas = (std::same_as<T, Types> || ...);
  using Type =
      std::conditional_t<kHas<float> || (kHas<int16_t> && kHas<uint16_t>), float,
                         std::conditional_t<kHas<int16_t>, int16_t,
                                            std::conditional_t<kHas<uint16_t>, uint16_t, uint8_t>>>;
};

template <size_t Index, class T>
struct Part {
  T value;
};

/// What a point operator says of its result.
enum class Exactness : uint8_t { Never, LikeOperands, Always };

template <class Operator, class Indices, class... Operands>
struct PointOf;

/// An Operator has Space, Storage, kIsFlat and kExactness, and maps Values to Values.
template <class Operator, class... Operands>
using Point = PointOf<Operator, std::index_sequence_for<Operands...>, Operands...>;

template <class Operator, size_t... Indices, class... Operands>
struct PointOf<Operator, std::index_sequence<Indices...>, Operands...>
    : Part<Indices, Operands>... {
  using Node = PointOf;
  using Space = Operator::Space;
  using Storage = Operator::Storage;
  static constexpr Traits kTraits = [] {
    Traits traits = (Operands::kTraits + ...);
    traits.isFlat &= Operator::kIsFlat;
    if (Operator::kExactness != Exactness::LikeOperands)
      traits.isExact = Operator::kExactness == Exactness::Always;
    return traits;
  }();
  template <class S>
  struct State : Part<Indices, typename Operands::template State<S>>... {};

  template <size_t Index, class T>
  static T& get(Part<Index, T>& part) {
    return part.value;
  }
  template <size_t Index, class T>
  static const T& get(const Part<Index, T>& part) {
    return part.value;
  }

  Size size() const {
    Size common;
    ((common = commonSize(common, get<Indices>(*this).size())), ...);
    return common;
  }
  const Context* context() const {
    const Context* found = nullptr;
    ((found = found ? found : get<Indices>(*this).context()), ...);
    return found;
  }
  auto lower(Evaluation& evaluation, bool atSamePlace) const {
    return Point<Operator, Lowered<Operands>...>{
        {get<Indices>(*this).lower(evaluation, atSamePlace)}..., function};
  }
  template <class S>
  void start(State<S>& state, Strip strip, int y) const {
    (get<Indices>(*this).template start<S>(get<Indices>(state), strip, y), ...);
  }
  template <class S>
  void load(State<S>& state, Strip strip, int y) const {
    (get<Indices>(*this).template load<S>(get<Indices>(state), strip, y), ...);
  }
  template <class S>
  auto at(const State<S>& state, int lane) const {
    return function(get<Indices>(*this).template at<S>(get<Indices>(state), lane)...);
  }
  auto sample(int x, int y) const { return function(get<Indices>(*this).sample(x, y)...); }

  Operator function;
};

/// Throws UsageError if the sizes differ.
template <class Operator, class... Operands>
auto point(const Operator& function, const Operands&... operands) {
  Point<Operator, NodeOf<Operands>...> node{{toNode(operands)}..., function};
  node.size();
  return node;
}

template <class OfSpace, class T, Exactness Exact, bool IsFlat, class Function>
struct EachChannel {
  using Space = OfSpace;
  using Storage = T;
  static constexpr bool kIsFlat = IsFlat;
  static constexpr Exactness kExactness = Exact;

  template <int... Channels>
  auto operator()(const Values<Channels>&... operands) const {
    return valuesOf<std::max({Channels...})>(
        [&](int channel) { return static_cast<float>(function(operands[channel]...)); });
  }

  Function function;
};

template <class... Operands>
using SpaceOf = CommonSpace<typename NodeOf<Operands>::Space...>::Type;
template <class... Operands>
using StorageOf = CommonStorage<typename NodeOf<Operands>::Storage...>::Type;

template <Exactness Exact = Exactness::Never, class Function, class... Operands>
auto eachChannel(const Function& function, const Operands&... operands) {
  (requireSpace<SpaceOf<Operands...>, SpaceOf<Operands>>(), ...);
  using Operator = EachChannel<SpaceOf<Operands...>, StorageOf<Operands...>, Exact, true, Function>;
  return point(Operator{function}, operands...);
}

template <class Source>
struct Shared {
  using Node = Shared;
  using Space = Source::Space;
  using Storage = Source::Storage;
  /// Nothing is rounded on the way.
  using Kept = std::conditional_t<Source::kTraits.isExact, Storage, float>;
  static constexpr Traits kTraits{.isExact = Source::kTraits.isExact};

  struct Result : Pixels<Space, Kept> {
    using Pixels<Space, Kept>::Pixels;
    static constexpr Traits kTraits = Shared::kTraits;
  };

  Size size() const { return source->size(); }
  const Context* context() const { return source->context(); }
  Result lower(Evaluation& evaluation, bool /*atSamePlace*/) const {
    return Result(evaluation.once(
        source.get(), size(), sizeof(Kept) * Space::kChannels, [&](const Surface& temporary) {
          launchAssignment<Kept>(evaluation, source->lower(evaluation, true), temporary);
        }));
  }

  std::shared_ptr<const Source> source;
};

}  // namespace detail

/// An expression, a Colour or a number.
template <class T>
concept Operand = requires(const T& operand) { detail::toNode(operand); };

/// Computes the expression in a kernel of its own, once for each assignment, however often the
/// result of this call appears in it. The values stay the same.
template <Expression E>
auto shared(const E& expression) {
  using Source = detail::NodeOf<E>;
  return detail::Shared<Source>{std::make_shared<const Source>(expression)};
}

namespace detail {

template <bool Condition, class E>
auto sharedIf(const E& expression) {
  if constexpr (Condition) {
    return shared(expression);
  } else {
    return toNode(expression);
  }
}

}  // namespace detail
}  // namespace twofold::image
