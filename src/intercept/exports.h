// Defines the functions that the preloaded library exports, from their types alone.
#pragma once

#include <cstddef>
#include <tuple>

namespace twofold {

template <class Function>
struct Signature;

template <class ResultType, class... Parameters>
struct Signature<ResultType (*)(Parameters...)> {
  using Result = ResultType;
  template <size_t kIndex>
  using Parameter = std::tuple_element_t<kIndex, std::tuple<Parameters...>>;
};

}  // namespace twofold

#define TWOFOLD_EXPORT extern "C" __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-macro-parentheses): types and declarations
#define TWOFOLD_TYPED(Type, index) twofold::Signature<Type>::Parameter<index> argument##index
#define TWOFOLD_NAMED(name, index) argument##index
#define TWOFOLD_LIST_0(F, name)
#define TWOFOLD_LIST_1(F, name) F(name, 0)
#define TWOFOLD_LIST_2(F, name) TWOFOLD_LIST_1(F, name), F(name, 1)
#define TWOFOLD_LIST_3(F, name) TWOFOLD_LIST_2(F, name), F(name, 2)
#define TWOFOLD_LIST_4(F, name) TWOFOLD_LIST_3(F, name), F(name, 3)
#define TWOFOLD_LIST_5(F, name) TWOFOLD_LIST_4(F, name), F(name, 4)
#define TWOFOLD_LIST_6(F, name) TWOFOLD_LIST_5(F, name), F(name, 5)
#define TWOFOLD_LIST_7(F, name) TWOFOLD_LIST_6(F, name), F(name, 6)
#define TWOFOLD_LIST_8(F, name) TWOFOLD_LIST_7(F, name), F(name, 7)
#define TWOFOLD_LIST_9(F, name) TWOFOLD_LIST_8(F, name), F(name, 8)
#define TWOFOLD_LIST_10(F, name) TWOFOLD_LIST_9(F, name), F(name, 9)
#define TWOFOLD_LIST_11(F, name) TWOFOLD_LIST_10(F, name), F(name, 10)
#define TWOFOLD_LIST_12(F, name) TWOFOLD_LIST_11(F, name), F(name, 11)
#define TWOFOLD_LIST_13(F, name) TWOFOLD_LIST_12(F, name), F(name, 12)
#define TWOFOLD_LIST_14(F, name) TWOFOLD_LIST_13(F, name), F(name, 13)

/// Exports a function as `symbol`, a string. `tag` must be unique; `Type` is a pointer to such a
/// function.
#define TWOFOLD_FORWARD(symbol, tag, Type, parameters, callee)                                     \
  TWOFOLD_EXPORT twofold::Signature<Type>::Result twofold_##tag(                                   \
      TWOFOLD_LIST_##parameters(TWOFOLD_TYPED, Type)) __asm__(symbol);                             \
  twofold::Signature<Type>::Result twofold_##tag(TWOFOLD_LIST_##parameters(TWOFOLD_TYPED, Type)) { \
    return callee(TWOFOLD_LIST_##parameters(TWOFOLD_NAMED, Type));                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
