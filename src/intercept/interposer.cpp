#include "intercept/interposer.h"

#include <array>
#include <mutex>
#include <utility>

#include "intercept/process.h"

namespace twofold {
namespace {

// A release of CUDA adds about twenty functions.
constexpr size_t kMostWrappers = 256;
// The longest known parameter list takes 14.
constexpr size_t kWords = 24;
constexpr size_t kFloatRegisters = 8;

struct Target {
  void* function = nullptr;
  const std::string* name = nullptr;
  Interposer interposer = nullptr;
};

// An entry never changes once its wrapper has been handed out.
std::array<Target, kMostWrappers> targets;

template <size_t>
using Word = void*;
template <size_t>
using Float = double;

template <class Words, class Floats>
struct Wrappers;

template <size_t... kWord, size_t... kFloat>
struct Wrappers<std::index_sequence<kWord...>, std::index_sequence<kFloat...>> {
  using Function = void* (*)(void*, Word<kWord>..., Float<kFloat>...);

  // The callee's own type differs, as this file intends.
  __attribute__((no_sanitize("undefined"))) static void* callAs(void* function, auto... arguments) {
    return reinterpret_cast<Function>(function)(arguments...);
  }

  [[gnu::noinline]] static void* enter(const Target& target, void* first, Word<kWord>... words,
                                       Float<kFloat>... floats) {
    void* result = nullptr;
    const auto proceed = [&] { result = callAs(target.function, first, words..., floats...); };
    guarded([&] { target.interposer({*target.name, first, proceed}); });
    return result;
  }

  template <size_t kSlot>
  static void* wrapper(void* first, Word<kWord>... words, Float<kFloat>... floats) {
    return enter(targets[kSlot], first, words..., floats...);
  }

  template <size_t... kSlot>
  static constexpr auto all(std::index_sequence<kSlot...> /*slots*/) {
    return std::array<Function, sizeof...(kSlot)>{wrapper<kSlot>...};
  }
};

constexpr auto kWrappers =
    Wrappers<std::make_index_sequence<kWords - 1>, std::make_index_sequence<kFloatRegisters>>::all(
        std::make_index_sequence<kMostWrappers>());

void* claimWrapper(void* function, const std::string& name, Interposer interposer) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  for (size_t slot = 0; slot < kMostWrappers; ++slot) {
    Target& target = targets.at(slot);
    // The name is never destroyed: programs call drivers from their own exit handlers.
    if (!target.function) target = {function, new std::string(name), interposer};
    if (target.function == function && target.interposer == interposer)
      return reinterpret_cast<void*>(kWrappers.at(slot));
  }
  return nullptr;
}

}  // namespace

void* interpose(void* function, const std::string& name, Interposer interposer) {
  if (void* wrapper = claimWrapper(function, name, interposer)) return wrapper;
  guarded([&] {
    processRun()->journal->addGap("calls of " + name +
                                  " are not seen: the program uses too many functions that Twofold "
                                  "does not know");
  });
  return function;
}

}  // namespace twofold
